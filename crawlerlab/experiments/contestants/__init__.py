"""Runs other crawlers in an experiment, and measures them by a proxy before the application."""
