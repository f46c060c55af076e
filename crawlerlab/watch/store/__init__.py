"""Reads and writes the history file: watches, raw versions, changes and pending alerts."""
