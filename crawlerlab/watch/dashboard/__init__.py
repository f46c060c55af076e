"""Serves the web interface, which reads the history, edits the list, and starts sweeps."""
