"""Runs web applications on loopback, from the same state every time."""
