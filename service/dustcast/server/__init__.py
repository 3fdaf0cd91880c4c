"""The processes: the API's, the worker's and training's."""
