"""Reduces a response to the part that a watch cares about."""
