"""Derives the policy of a replay from the recording's, and checks that the recording suffices."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.frontier.frontier import checked, make_observer
from crawlerlab.frontier.strategies import load_strategy
from crawlerlab.frontier.topic import Topic
from crawlerlab.inputs.options import Trait, as_text, read_options
from crawlerlab.inputs.toml import in_home
from crawlerlab.policy import OPTIONS, PRESETS, Policy, make_policy
from crawlerlab.similarity import load_measure
from crawlerlab.store.reader import IS_PAGE, RunReader
from crawlerlab.web.page import Page

_OFF = (False, None, (), "none", "ignore")


def derive_policy(recorded: Policy, given: Mapping[str, object]) -> Policy:
    """Return the policy of a live crawl whose command is the recording's with `given` added."""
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
    wants_handlers = policy.clicks and load_strategy(policy.strategy).wants_handlers
    if wants_handlers and policy.strategy != recorded.strategy:
        raise InputError(
            f"strategy={policy.strategy} needs the handlers of each click, which only it records. "
            f"Record again with -a strategy={policy.strategy}."
        )
    return checked(policy)


def is_spent(recording: RunReader, writes: bool, name: str, value: object) -> bool:
    """Tell whether an option of a policy file served only to make the recording.

    A replay passes those over, so that one file can state both the crawl and its replays.
    """
    traits, recorded = OPTIONS[name].traits, getattr(recording.policy, name)
    if name == "out":
        return not writes or in_home(str(value)).resolve() == recording.path.resolve()
    if traits & (Trait.LOGIN | Trait.OUTPUT):
        return Trait.REPLAY not in traits
    is_input = bool(traits & (Trait.PATH | Trait.PLACE)) and Trait.REPLAY not in traits
    return is_input and PurePath(str(value)).name == PurePath(as_text(recorded)).name


def _inherited(recorded: Policy, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recorded values, less those that only followed from an option that now changes."""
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


Extractors = Mapping[str, Callable[[Page], bytes]]

_CANNOT_DERIVE = f"""
    SELECT 1 FROM visit v LEFT JOIN capture c ON c.visit_id = v.id
    WHERE {IS_PAGE} AND (c.body IS NULL OR (:screenshot AND c.screenshot IS NULL))
    AND NOT EXISTS (SELECT 1 FROM feature WHERE visit_id = v.id AND name = :name) LIMIT 1"""


def check_features(run: RunReader, policy: Policy) -> None:
    """Refuse a policy that needs something of a page that the run neither holds nor can derive."""
    measure = load_measure(policy.similarity)
    for name in make_observer(policy).extractors:
        screenshot = name == measure.feature and measure.needs_screenshot
        lacking = run.connection.execute(_CANNOT_DERIVE, {"name": name, "screenshot": screenshot})
        if lacking.fetchone():
            option = "similarity" if name == measure.feature else "strategy"
            if policy.topic and name == Topic(policy.topic).feature:
                option = "topic"
            raise InputError(
                f"{option}={getattr(policy, option)} needs more of each page than {run.path} "
                f"holds. Record again with -a keep_bodies=true"
                f"{' -a screenshots=true' if screenshot else ''}."
            )
