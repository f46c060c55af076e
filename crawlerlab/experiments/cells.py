"""Defines the parts of an experiment as plain data, which can travel to another machine."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from crawlerlab.experiments.templates import Command


@dataclass(frozen=True)
class Contestant:
    """Describes another crawler, which is started by a command."""

    name: str
    command: Command
    statuses: tuple[int, ...] = (0,)
    """These exit statuses mean success."""
    here: str = ""
    """The experiment file's folder fills the placeholder `{here}`."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """Describes how to make one run file: by a crawl, a replay of `recording`, or a contestant."""

    name: str
    options: dict[str, str] = field(repr=False)
    """They are written as after `-a`. Secrets are among them, so they are never shown."""
    settings: dict[str, str] = field(repr=False)
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    """These hold the secrets of the settings, which name them as `env:NAME`."""
    recording: Path | None = None
    app_file: Path | None = None
    app_digest: str | None = None
    """This hash of the application's own files shows an edit made since the cell was named."""
    app_place: str = ""
    """This is `App.place` on the runner's machine, since a cluster unpacks each job elsewhere."""
    contestant: Contestant | None = None

    live_group: int | None = None
    """Jobs whose targets share a live site share this number. It is None without a live site."""
    part: tuple[int, int] = (1, 1)

    def split(self, parts: int) -> list[Self]:
        """Return one job for each shard of this job's site list."""
        if parts == 1:
            return [self]
        return [
            replace(
                self,
                name=f"{self.name}.{index}-of-{parts}",
                options={**self.options, "shard": f"{index}/{parts}"},
                part=(index, parts),
            )
            for index in range(1, parts + 1)
        ]

    def clashes_with(self, other: Self) -> bool:
        """Tell whether both might crawl one live site. A domain has the same shard in any list."""
        if self.live_group is None or self.live_group != other.live_group:
            return False
        return self.part == other.part or self.part[1] != other.part[1]


@dataclass(frozen=True)
class Cell:
    """Describes one row of results.csv, and the job that produces it."""

    columns: dict[str, str]
    """These columns are known beforehand: target, strategy, repeat and so on."""
    job: Job
    shards: int = 1

    @property
    def name(self) -> str:
        return self.job.name

    def jobs(self) -> list[Job]:
        return self.job.split(self.shards)


@dataclass(frozen=True)
class Plan:
    cells: list[Cell]
    grid_keys: list[str]
