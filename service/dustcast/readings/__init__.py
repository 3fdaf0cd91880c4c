"""The ways in for readings: HTTP bodies, devices, MQTT and files."""
