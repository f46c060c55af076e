"""A recorded run, fed through the same frontier that crawls live. Nothing here uses a network."""
