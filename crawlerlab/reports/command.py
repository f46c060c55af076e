"""Writes the command that repeats a run."""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from crawlerlab.inputs.options import Trait, as_text
from crawlerlab.inputs.userinfo import split_userinfo
from crawlerlab.policy import (
    INVENTORY,
    LINK_RULES,
    OPTIONS,
    PRESETS,
    SETTING_FIELDS,
    Policy,
    make_policy,
    options_with,
)
from crawlerlab.store.reader import RunReader

_SPIDER_DEFAULTS: dict[str, Mapping[str, Any]] = {"measure": {}, "inventory": INVENTORY}
_ALWAYS_STATED = {"strategy", "similarity", "threshold", "seed", "window", "max_pages"}
_ABOUT_THE_FILE = set(options_with(Trait.OUTPUT))


def repeat_command(run: RunReader) -> str | None:
    """Return a line for a POSIX shell that writes a new run, or None if no command can."""
    manifest = run.manifest
    if "crawler" in manifest or "redacted" in manifest:
        return None
    if origin := manifest.get("replay_of"):
        words = [_program(), "replay", origin["path"]]
        words += _flags("-a", _options(run.policy, _replay_names(run.policy, origin["policy"])))
        words += _flags("-s", _replay_settings(run.policy, Policy.from_recorded(origin["policy"])))
    else:
        settings, file = manifest.get("settings") or {}, manifest.get("spider_file")
        words = [_program(), *(["runspider", file] if file else ["crawl", manifest["spider"]])]
        names = _crawl_names(run.policy, manifest["spider"])
        names |= {"max_depth"} if "DEPTH_LIMIT" in settings else set()  # the option wins over it
        words += _flags("-a", _options(run.policy, names))
        words += _flags("-a", {name: f"env:SITE_{name.upper()}" for name in secret_names(run)})
        words += _flags("-s", settings)
    return shlex.join(words)


def secret_names(run: RunReader) -> list[str]:
    """Return the secret options that the run was given, whose values it does not keep."""
    given = run.manifest.get("credentials") or ()
    return [name for name, found in OPTIONS.items() if found.role == "secret" and name in given]


def without_password(url: str) -> str:
    return split_userinfo(url)[1]


def shown_policy(policy: Policy) -> dict[str, Any]:
    return policy.recorded() | {"url": policy.url and without_password(policy.url)}


def _program() -> str:
    """Name `scrapy` only if it is in use, since it finds the project only inside the checkout."""
    return "scrapy" if "scrapy" in PurePath(sys.argv[0]).parts[-2:] else "crawlerlab"


def _crawl_names(policy: Policy, spider: str) -> set[str]:
    if spider not in _SPIDER_DEFAULTS:  # a spider of the user's may have any defaults
        decisive = {name for name, found in OPTIONS.items() if found.role == "policy"}
        return decisive | _crawl_names(policy, "measure")
    defaults = _SPIDER_DEFAULTS[spider]
    implied = make_policy({"preset": policy.preset}, defaults).recorded() | {"preset": None}
    names = _ALWAYS_STATED | _differing(policy, implied)
    if policy.is_demo:  # the demo site has a default of its own
        names.add("network")
    # Some defaults follow from other options, such as `render` from `clicks`.
    return names | _differing(policy, make_policy(_options(policy, names), defaults).recorded())


def _replay_names(policy: Policy, recorded: Mapping[str, Any]) -> set[str]:
    names = _ALWAYS_STATED | _differing(policy, Policy().recorded() | dict(recorded))
    if "preset" in names:
        for preset in filter(None, (policy.preset, recorded["preset"])):
            names.update(PRESETS[preset])
    return names


def _replay_settings(policy: Policy, recorded: Policy) -> dict[str, object]:
    """Return the settings for those changes of a replay that have no option."""
    rules = dict.fromkeys(LINK_RULES) | {path: 640 - n for n, path in enumerate(policy.link_rules)}
    values = {"link_rules": json.dumps(rules), "max_url_length": policy.max_url_length}
    changed = _differing(policy, recorded.recorded())
    named = {SETTING_FIELDS[name]: value for name, value in values.items() if name in changed}
    return named | policy.own_settings


def _differing(policy: Policy, other: Mapping[str, Any]) -> set[str]:
    return {name for name, value in policy.recorded().items() if other.get(name, value) != value}


def _options(policy: Policy, names: set[str]) -> dict[str, Any]:
    names = names - _ABOUT_THE_FILE - SETTING_FIELDS.keys()
    values = {name: value for name, value in shown_policy(policy).items() if name in names}
    if policy.threshold is None:
        values.pop("threshold", None)
    return values


def _flags(flag: str, values: Mapping[str, object]) -> list[str]:
    return [word for name, value in values.items() for word in (flag, f"{name}={as_text(value)}")]
