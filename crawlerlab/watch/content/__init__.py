"""Reduces a response to the part that a watch cares about."""


class UnusableError(Exception):
    """A response that must not become a baseline. The message says why."""
