"""Keeps files safe: SQLite files are marked, locked and migrated, and others written whole."""
