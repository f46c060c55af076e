"""Tells people: wording, channels, the outbox and the Atom feed."""
