"""Answers consent banners. `site.py` decides when, and `answering.py` how."""
