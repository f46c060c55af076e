"""The history file: watches, raw versions, changes and pending alerts."""
