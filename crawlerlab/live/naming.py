"""Where a run goes when the user names no file."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

from crawlerlab.policy import Policy


def _stem(policy: Policy) -> str:
    if policy.url:
        target = policy.url.split("://")[-1].partition("/")[0]
    else:
        target = Path(policy.sites).name.partition(".")[0] if policy.sites else "demo"
    parts = (target[:60], policy.shard, policy.strategy[-30:])
    return re.sub(r"[^A-Za-z0-9.]+", "-", "-".join(filter(None, parts))).strip("-.")


def earlier_runs(folder: Path, policy: Policy) -> list[Path]:
    """Return the files that may hold a run of this policy, newest first."""
    return sorted(
        folder.glob(f"{_stem(policy)}-*.sqlite"), key=lambda path: path.stem, reverse=True
    )


def new_run_path(folder: Path, policy: Policy) -> Path:
    return next(path for path in _paths(folder, policy) if not path.exists())


def _paths(folder: Path, policy: Policy) -> Iterator[Path]:
    name = f"{_stem(policy)}-{datetime.now():%Y%m%d-%H%M%S}"
    yield folder / f"{name}.sqlite"
    for number in count(2):
        yield folder / f"{name}-{number}.sqlite"
