"""The web interface. It reads the history, edits the list, and starts sweeps as processes."""
