"""A crawler for measurement. docs/api.md lists the public names; all else is internal."""

__version__ = "1.0.0"
