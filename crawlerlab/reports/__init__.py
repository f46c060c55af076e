"""Writes HTML reports, the methods statement and exports."""
