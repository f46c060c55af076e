"""Server-side line coverage: the probes, and the log that they write."""
