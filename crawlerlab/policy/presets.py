"""The named sets of defaults: the presets, and the inventory spider's."""

from typing import Any

from crawlerlab.web.discovery import SOURCES
from crawlerlab.web.extensions import COMPRESSED, DOCUMENTS, MEDIA, OPAQUE

NOT_PAGES = tuple(sorted(MEDIA | DOCUMENTS | COMPRESSED | OPAQUE | {"jar", "whl"}))

PRESETS: dict[str, dict[str, Any]] = {
    "sok": {"clicks": True, "forms": "all", "dive": True, "jaw_width": None, "wait_seconds": 0.5},
    "cothey": {
        "similarity": "exact",
        "exclude": r"/(cgi|www)-bin(/|$)|\?C=[NMSD][;&]O=[AD]|\?[NMSD]=[AD]$",
    },
    "gwetu": {"sample": "alternate"},
    "thorough": {
        "strategy": "explorer",
        "discover": tuple(sorted(SOURCES)),
        "forms": "all",
        "follow_up": True,
        "events": "all",
        "sitemaps": True,
    },
}
PRESET_DELAY_SECONDS = {"gwetu": 1.0}

INVENTORY = {
    "duplicates": "follow",
    "max_pages": None,
    "skip_extensions": (),
    "sitemaps": True,
    "audit": True,
}
"""The defaults that make the inventory spider."""
