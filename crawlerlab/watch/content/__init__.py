"""Reduces a response to the part that a watch cares about."""


class UnusableError(Exception):
    """The response must not become a baseline. The message says why."""
