"""Reads the tables that users have."""
