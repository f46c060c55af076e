"""Makes a policy from what the user gave, with the options that follow from it, and checks it."""

from collections.abc import Mapping
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.inputs.options import Trait, read_options
from crawlerlab.policy.declaration import FIELDS, OPTIONS, Policy
from crawlerlab.policy.presets import NOT_PAGES, PRESETS
from crawlerlab.web.discovery.following import wanted_extensions


def make_policy(given: Mapping[str, object], defaults: Mapping[str, Any] | None = None) -> Policy:
    """Check what the user gave. It wins over a preset, which wins over a spider's `defaults`."""
    chosen = read_options(Policy, given)
    defaults = {**(defaults or {})}
    defaults |= read_options(
        Policy, {n: v for n, v in defaults.items() if isinstance(v, str) or n not in FIELDS}
    )
    values = {**defaults, **PRESETS.get(chosen.get("preset") or "", {}), **chosen}
    draft = Policy(**values)
    if draft.clicks:
        values = {"render": True, "similarity": "procrawl", **values}
    if draft.acts_in_all_ways:  # pages that look alike may differ in what their controls do
        values.setdefault("duplicates", "follow")
    if draft.consent != "none":
        values.setdefault("render", True)
    if draft.strategy == "explorer" and draft.forms == "all":
        values.setdefault("follow_up", True)
    if draft.max_seconds is not None:
        values.setdefault("max_pages", None)
    if draft.discover:
        wanted = wanted_extensions(draft.discover)
        values.setdefault("skip_extensions", tuple(e for e in NOT_PAGES if e not in wanted))
    changes_state = draft.dive or draft.clicks or draft.forms == "all"
    if draft.strategy in {"bfs", "rndbfs"} and not changes_state:
        values.setdefault("window", 32)
    policy = Policy(**values)
    if chosen.get("events") == "all" and not policy.clicks and policy.preset != "thorough":
        raise InputError("events=all adds to clicking. Add -a clicks=true.")
    _check_together(policy)
    return policy


def _check_together(policy: Policy) -> None:
    if policy.url and policy.sites:
        raise InputError("Give either url or sites, not both.")
    if policy.folder and (policy.url or policy.sites):
        raise InputError("folder takes the place of url and sites. Its address goes in base_url.")
    if policy.base_url and not policy.folder:
        raise InputError("base_url says where a folder will be published. Add -a folder=PATH.")
    for name, found in OPTIONS.items():
        if getattr(policy, name) in (getattr(Policy, name), ""):
            continue
        if Trait.NEEDS_SITES in found.traits and not policy.sites:
            raise InputError(f"{name} selects from a list. Add -a sites=FILE.")
        if Trait.NEEDS_URL in found.traits and policy.sites:
            raise InputError(f"{name} belongs to one site. Use it with url, not with sites.")
        if Trait.NEEDS_BROWSER in found.traits and not policy.render:
            raise InputError(f"{name} needs a browser. Add -a render=true.")
    if policy.overwrite and policy.retry_failed:
        raise InputError("overwrite would discard the run that retry_failed repairs. Choose one.")
