"""The run file: its schema, writing, reading and migrations."""
