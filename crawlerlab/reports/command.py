"""The command that repeats a run."""

import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from crawlerlab.inputs.options import Trait, as_text
from crawlerlab.policy import INVENTORY, OPTIONS, PRESETS, Policy, make_policy, options_with
from crawlerlab.store.reader import Run

_SPIDER_DEFAULTS: dict[str, Mapping[str, Any]] = {"measure": {}, "inventory": INVENTORY}
_ALWAYS_STATED = {"strategy", "similarity", "threshold", "seed", "window", "max_pages"}
_ABOUT_THE_FILE = set(options_with(Trait.OUTPUT))


def repeat_command(run: Run) -> str | None:
    """A line for a POSIX shell, which writes a new run. None where no command would do."""
    manifest = run.manifest
    if "crawler" in manifest or "redacted" in manifest:
        return None
    if origin := manifest.get("replay_of"):
        words = [_program(), "replay", origin["path"]]
        words += _flags("-a", _options(run.policy, _replay_names(run.policy, origin["policy"])))
    else:
        words = [_program(), "crawl", manifest["spider"]]
        words += _flags("-a", _options(run.policy, _crawl_names(run.policy, manifest["spider"])))
        words += _flags("-a", {name: f"env:SITE_{name.upper()}" for name in secret_names(run)})
        words += _flags("-s", manifest.get("settings") or {})
    return shlex.join(words)


def secret_names(run: Run) -> list[str]:
    """The options that the run was given and does not keep."""
    given = run.manifest.get("credentials") or ()
    return [name for name, found in OPTIONS.items() if found.role == "secret" and name in given]


def without_password(url: str) -> str:
    return re.sub(r"^(\w+://)?[^/]*@", r"\1", url)


def shown_policy(policy: Policy) -> dict[str, Any]:
    return policy.recorded() | {"url": policy.url and without_password(policy.url)}


def _program() -> str:
    """`scrapy` finds the project only inside the checkout, so it is named only if it was used."""
    return "scrapy" if "scrapy" in PurePath(sys.argv[0]).parts[-2:] else "crawlerlab"


def _crawl_names(policy: Policy, spider: str) -> set[str]:
    if spider not in _SPIDER_DEFAULTS:  # a spider of the user's may have any defaults
        decisive = {name for name, found in OPTIONS.items() if found.role == "policy"}
        return decisive | _crawl_names(policy, "measure")
    defaults = _SPIDER_DEFAULTS[spider]
    implied = make_policy({"preset": policy.preset}, defaults).recorded() | {"preset": None}
    names = _ALWAYS_STATED | _differing(policy, implied)
    if not policy.url and not policy.sites:  # the demo site has a default of its own
        names.add("network")
    # Some defaults follow from other options, such as `render` from `clicks`.
    return names | _differing(policy, make_policy(_options(policy, names), defaults).recorded())


def _replay_names(policy: Policy, recorded: Mapping[str, Any]) -> set[str]:
    names = _ALWAYS_STATED | _differing(policy, recorded)
    if "preset" in names:
        for preset in filter(None, (policy.preset, recorded["preset"])):
            names.update(PRESETS[preset])
    return names


def _differing(policy: Policy, other: Mapping[str, Any]) -> set[str]:
    return {name for name, value in policy.recorded().items() if other.get(name, value) != value}


def _options(policy: Policy, names: set[str]) -> dict[str, Any]:
    values = {n: v for n, v in shown_policy(policy).items() if n in names - _ABOUT_THE_FILE}
    if policy.threshold is None:
        values.pop("threshold", None)
    return values


def _flags(flag: str, values: Mapping[str, object]) -> list[str]:
    return [word for name, value in values.items() for word in (flag, f"{name}={as_text(value)}")]
