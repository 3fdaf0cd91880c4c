"""The processes: the API's, the worker's and training's."""

from dustcast.core.garbage import collect_seldom

# Before the imports of whichever module a child process was started with.
collect_seldom()
