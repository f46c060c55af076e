"""Web applications that run on loopback, from the same state every time."""
