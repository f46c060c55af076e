"""A crawler for measurement. docs/extending.md lists the public names; all else is internal."""

__version__ = "1.0.0"
