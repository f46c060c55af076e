"""What an experiment is made of. All of it is plain data, which can travel to another machine."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from crawlerlab.experiments.templates import Command


@dataclass(frozen=True)
class Contestant:
    """Another crawler, which is started by a command."""

    name: str
    command: Command
    statuses: tuple[int, ...] = (0,)
    """The exit statuses that mean success."""
    here: str = ""
    """The experiment file's folder."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """The making of one run file: by a crawl, a replay of `recording`, or a contestant."""

    name: str
    options: dict[str, str] = field(repr=False)
    """As they are written after `-a`. Secrets are among them, so they are never shown."""
    settings: dict[str, str] = field(repr=False)
    recording: Path | None = None
    app_file: Path | None = None
    app_digest: str | None = None
    """Of its own files when the cell was named, so that an edit cannot mix two applications."""
    app_place: str = ""
    """`App.place` on the runner's machine: a cluster unpacks each job into another folder."""
    contestant: Contestant | None = None

    live_group: int | None = None
    """The same for all jobs whose targets share a live site; None if there is no live site."""
    part: tuple[int, int] = (1, 1)

    def split(self, parts: int) -> list[Self]:
        """Jobs for the shards of this one's site list."""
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
        """Whether the two might crawl one live site. A domain is in the same shard of any list."""
        if self.live_group is None or self.live_group != other.live_group:
            return False
        return self.part == other.part or self.part[1] != other.part[1]


@dataclass(frozen=True)
class Cell:
    """One row of results.csv."""

    columns: dict[str, str]
    """The columns that are known beforehand: target, strategy, repeat and so on."""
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

    @property
    def has_replays(self) -> bool:
        return any(cell.job.recording for cell in self.cells)
