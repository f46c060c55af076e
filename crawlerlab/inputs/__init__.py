"""Reads the files and values that users bring: options, site lists, TOML and secrets."""
