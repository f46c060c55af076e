"""The policy of a replay: the recording's own, with changes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.frontier.components import checked
from crawlerlab.inputs.options import Trait, as_text, read_options
from crawlerlab.policy import OPTIONS, PRESETS, Policy, make_policy
from crawlerlab.similarity import load_measure

_OFF = (False, None, (), "none", "ignore")


def derive_policy(recorded: Policy, given: Mapping[str, object]) -> Policy:
    """What a live crawl would use if `given` were added to the recording's command."""
    recorded = replace(recorded, out=None, overwrite=False, retry_failed=False)
    policy = make_policy(given, _inherited(recorded, read_options(Policy, given)))
    for name, option in OPTIONS.items():
        value = getattr(policy, name)
        if value == getattr(recorded, name) or Trait.REPLAY in option.traits:
            continue
        if Trait.REPLAY_OFF not in option.traits:
            raise InputError(
                f"A replay cannot change {name}, which decides what the site answers. "
                "Leave it out, or record again with it."
            )
        if value not in _OFF:
            raise InputError(
                f"The recording lacks what {name}={as_text(value)} needs. "
                f"Record again with -a {name}={as_text(value)}."
            )
    if load_measure(policy.similarity).needs_screenshot and not recorded.render:
        raise InputError(
            f"similarity={policy.similarity} needs screenshots, and the recording has none. "
            "Record again with -a render=true -a keep_bodies=true -a screenshots=true."
        )
    return checked(policy)


def _inherited(recorded: Policy, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The recorded values, less those that only followed from an option that now changes."""
    values = dict(vars(recorded))
    presets = PRESETS.get(chosen.get("preset") or "", {})
    if chosen.get("preset", recorded.preset) != recorded.preset:
        for name, value in PRESETS.get(recorded.preset or "", {}).items():
            if values[name] == value:
                del values[name]
    if {**values, **presets, **chosen}.get("similarity") != recorded.similarity:
        del values["threshold"]
    others = {name: getattr(recorded, name) for name in OPTIONS if name != "window"}
    if make_policy({}, others).window == recorded.window:
        del values["window"]
    if recorded.max_seconds is None and recorded.max_pages == Policy().max_pages:
        del values["max_pages"]
    return values
