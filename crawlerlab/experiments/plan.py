"""Turns an experiment file into its cells. Every mistake is found here, before anything starts."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.experiments.cells import Cell, Contestant, Job, Plan
from crawlerlab.experiments.contestants import read_contestants
from crawlerlab.experiments.targets import ExperimentTarget, digest, read_targets
from crawlerlab.experiments.values import (
    SECRET_OPTIONS,
    ScrapyChecks,
    either_pattern,
    files_in,
    read_option,
    read_policy,
    read_setting,
    read_settings,
)
from crawlerlab.fetch.login import Access
from crawlerlab.fetch.target import Credentials
from crawlerlab.frontier.frontier import checked
from crawlerlab.inputs.options import Trait, as_text
from crawlerlab.inputs.toml import Table
from crawlerlab.live.targets import RunTargets
from crawlerlab.policy import OPTIONS, Policy, differences, make_policy, options_with
from crawlerlab.policy_file import is_setting
from crawlerlab.replay.recording import ReplaySource

MAX_CELLS = 100_000
SITES_A_SHARD = 1_000
MAX_AUTOMATIC_SHARDS = 256

_SHARED_OPTIONS = options_with(Trait.CONTEST)
_INPUT_OPTIONS = {*OPTIONS} - {*options_with(Trait.ORDER)} | {*options_with(Trait.PATH)}

Values = dict[str, str]


def read_plan(
    file: Path, crawler: ScrapyChecks, flags: Values | None = None, *, on_cluster: bool = False
) -> Plan:
    """Read and check an experiment file. `flags` are the values of `-s`.

    On a cluster, long site lists are split, and the workers look for the programs they need.
    """
    table = Table.read(file, "experiment file")
    table.allow(("repeats", "policy", "settings", "grid", "target", "contestant"))
    options, settings = read_settings(table.table("settings"), crawler)
    flag_options, flag_settings = read_settings(Table(dict(flags or {}), Path("-s")), crawler)
    design = _Design(
        table=table,
        crawler=crawler,
        policy=options | read_policy(table.table("policy")) | flag_options,
        settings=settings | flag_settings,
        grid=_read_grid(table.table("grid"), crawler),
        repeats=table.count("repeats", 1),
        on_cluster=on_cluster,
    )
    targets = read_targets(table)
    contestants = read_contestants(table, check_programs=not on_cluster)
    if contestants and not any(target.app for target in targets):
        raise table.mistake("contestant", "other crawlers run only against an `app` target.")
    size = design.repeats * len(targets) * math.prod(map(len, design.grid.values()))
    if size > MAX_CELLS:
        problem = f"{size:,} cells are more than {MAX_CELLS:,}. Split the file."
        raise table.mistake("repeats, grid", problem)
    cells = [cell for target in targets for cell in design.cells(target, contestants)]
    if not on_cluster:
        for target in targets:
            with target.table.blame("app"):
                if target.app:
                    target.app.check_needs()
        for named in design.browsers:
            with table.blame("render"):
                crawler.check_browser(named)
    # Repeat by repeat, so that an experiment that is cut short still compares like with like.
    return Plan(sorted(cells, key=lambda cell: int(cell.columns["repeat"])), list(design.grid))


def _read_grid(table: Table, crawler: ScrapyChecks) -> dict[str, list[str]]:
    grid = {}
    for key, values in table.values.items():
        if key in SECRET_OPTIONS:
            raise table.mistake(key, "a secret would show in results.csv. Give it in a [[target]].")
        if not isinstance(values, list) or not values:
            raise table.mistake(key, 'must be a list of the values to compare, as in ["a", "b"].')
        grid[key] = [
            read_setting(table, key, value, crawler)
            if is_setting(key)
            else read_option(table, key, value)
            for value in values
        ]
        if len(set(grid[key])) < len(values):
            raise table.mistake(key, "lists a value twice. For more runs, raise `repeats`.")
    return grid


@dataclass(frozen=True, kw_only=True)
class _Design:
    """Holds the tables that all targets share, and makes each target's cells from them."""

    table: Table
    crawler: ScrapyChecks
    policy: Values
    settings: Values
    grid: dict[str, list[str]]
    repeats: int
    on_cluster: bool
    browsers: set[str | None] = field(default_factory=set)
    """This collects each `CRAWLERLAB_CHROMIUM` that some cell renders with."""
    _good_inputs: set[object] = field(default_factory=set)

    def cells(self, target: ExperimentTarget, contestants: list[Contestant]) -> Iterator[Cell]:
        for key in target.options.keys() & self.grid.keys():
            raise target.table.mistake(key, "is also under [grid]. Keep one of the two.")
        for name in filter(is_setting, self.grid):
            if reason := self._why_unheeded(name, target):
                raise self.table.mistake(
                    f"grid.{name}", f"has no effect on the target {target.name}. {reason}"
                )
        for point in _points(self.grid):
            yield from self._repeats(target, point, None)
        shared = {key: values for key, values in self.grid.items() if key in _SHARED_OPTIONS}
        for contestant, point in itertools.product(contestants, _points(shared)):
            if target.app:
                yield from self._repeats(target, point, contestant)

    def _why_unheeded(self, name: str, target: ExperimentTarget) -> str | None:
        """Say why a setting of the grid changes none of a target's cells, or return None."""
        for point in _points(self.grid):
            options, settings = self._values(target, point)
            if name == "DEPTH_LIMIT" and "max_depth" in options:
                return "The option max_depth wins over it. Keep one of the two."
            policy, replay = self._check(target, options, point), bool(target.recording)
            if not (reason := self.crawler.why_not_compared(name, settings, policy, replay=replay)):
                break
        return reason

    def _values(self, target: ExperimentTarget, point: Values) -> tuple[Values, Values]:
        options = {"window": "1", **target.defaults, **self.policy, **target.options}
        options |= {key: value for key, value in point.items() if not is_setting(key)}
        return options, self.settings | {key: point[key] for key in filter(is_setting, point)}

    def _repeats(
        self, target: ExperimentTarget, point: Values, other: Contestant | None
    ) -> Iterator[Cell]:
        options, settings = self._values(target, point)
        if other:
            options, settings = {k: v for k, v in options.items() if k in _SHARED_OPTIONS}, {}
        policy = self._check(target, options, point)
        if policy.render and not target.recording:
            self.browsers.add(settings.get("CRAWLERLAB_CHROMIUM"))
        if target.app:
            exclude = either_pattern(policy.exclude, *target.app.exclude)
            options |= {"network": "local", "exclude": as_text(exclude)}
        strategy, similarity = (other.name, "") if other else (policy.strategy, policy.similarity)
        identity = _identity(target, policy, point, settings, other)
        settings, variables = self.crawler.move_secrets(settings)
        for repeat in range(self.repeats):
            seed = str(policy.seed + repeat)
            job = Job(
                name=_name((target.name, strategy, similarity, f"r{repeat}"), identity),
                options={**options, "seed": seed},
                settings=settings,
                variables=variables,
                recording=target.recording,
                app_file=target.app.file if target.app else None,
                app_digest=target.app_digest,
                app_place=target.app.place if target.app else "",
                contestant=other,
                live_group=target.live_group,
            )
            columns = {"target": target.name, "strategy": strategy, "similarity": similarity}
            columns |= {"repeat": str(repeat), "seed": seed}
            yield Cell(point | columns, job, self._shards(target, policy))

    def _check(self, target: ExperimentTarget, options: Values, point: Values) -> Policy:
        """Return a cell's policy, after checking that its values fit together."""
        try:
            if target.recording:
                with ReplaySource(target.recording) as recording:
                    return recording.policy(options)
            policy = checked(make_policy(options))
            if policy.shard and target.shards:
                raise InputError("Give either shard or shards.")
            self._check_inputs(target, policy)
        except InputError as error:
            problem = re.sub(r"-a (\w+)=", r"\1 = ", str(error))
            where = "".join(f"grid.{key} = {value}, " for key, value in point.items())
            place = target.table.prefix.rstrip(".")
            raise self.table.mistake(f"policy, {where}{place}", problem) from error
        return policy

    def _check_inputs(self, target: ExperimentTarget, policy: Policy) -> None:
        """Read a crawl's input files beforehand, but only once, since a long list is slow."""
        if app := target.app:
            policy = replace(policy, url=f"http://{app.host}{app.home}", network="local")
        Credentials(policy)
        Access(policy)
        inputs = tuple(getattr(policy, name) for name in _INPUT_OPTIONS)
        if inputs not in self._good_inputs:
            RunTargets(policy)
            self._good_inputs.add(inputs)

    def _shards(self, target: ExperimentTarget, policy: Policy) -> int:
        if target.shards or not self.on_cluster or not target.parties or policy.shard:
            return target.shards or 1
        sites = min(len(target.parties), policy.top or math.inf)
        return 1 if policy.strata else min(math.ceil(sites / SITES_A_SHARD), MAX_AUTOMATIC_SHARDS)


def _points(grid: Mapping[str, list[str]]) -> list[Values]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _identity(
    target: ExperimentTarget,
    policy: Policy,
    point: Values,
    settings: Values,
    other: Contestant | None,
) -> str:
    """Describe all that decides a cell's result. An option left out equals one at its default."""
    changed = {name: new for name, (_, new) in differences({}, policy.recorded()).items()}
    changed.pop("url", None)  # the target stands for it
    for name in ("filter_lists", "entities"):  # they count by their contents
        files = map(Path, files_in(name, as_text(getattr(policy, name))))
        if digests := sorted(digest(file) for file in files if file.is_file()):
            changed[name] = digests
    # A renewed cookie or another `contact` leaves a cell as it is, unless the grid compares them.
    changed |= {name: "given" for name in options_with(Trait.LOGIN) if getattr(policy, name)}
    changed |= {k: v for k, v in point.items() if k in OPTIONS and OPTIONS[k].role != "policy"}
    starts = Path(policy.starts or "")
    starts_digest = digest(starts) if starts.is_file() else None
    parts = [target.identity, changed, starts_digest, settings, other and other.command]
    return json.dumps(parts, sort_keys=True)


def _name(words: tuple[str, ...], identity: str) -> str:
    """Make a file name that a person can read, and that a hash makes unique."""
    slugs = [re.sub(r"[^a-z0-9_]+", "-", word.lower()).strip("-")[-40:] for word in words]
    hashed = hashlib.sha256(f"{words} {identity}".encode()).hexdigest()[:10]
    return "-".join([*filter(None, slugs), hashed]).lstrip("-")
