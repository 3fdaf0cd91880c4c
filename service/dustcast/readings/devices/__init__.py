"""Devices' own payloads. Each module turns one into a Message, and `submit.py` hands that to the one ingest path."""
