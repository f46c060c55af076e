"""The options of a crawl: how they are declared, filled in, checked and compared."""

from crawlerlab.policy.declaration import (
    LINK_RULES,
    OPTIONS,
    SETTING_FIELDS,
    Policy,
    describe_differences,
    differences,
    options_with,
)
from crawlerlab.policy.making import make_policy
from crawlerlab.policy.presets import INVENTORY, PRESET_DELAY_SECONDS, PRESETS

__all__ = [
    "INVENTORY",
    "LINK_RULES",
    "OPTIONS",
    "PRESETS",
    "PRESET_DELAY_SECONDS",
    "SETTING_FIELDS",
    "Policy",
    "describe_differences",
    "differences",
    "make_policy",
    "options_with",
]
