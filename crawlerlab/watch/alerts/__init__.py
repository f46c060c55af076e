"""Tells people of changes: it words the alerts and sends them through their channels."""
