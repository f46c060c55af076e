"""`crawlerlab replay`: another policy over a recorded run, with no network."""

import argparse
import json
import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path

from crawlerlab import cli
from crawlerlab.errors import InputError, WorkError


class ReplayCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        meaning = "change an option of the recording's policy, or take them from policy=FILE.toml"
        add("-a", action="append", default=[], metavar="NAME=VALUE", help=meaning)
        add("--totals", action="store_true", help="print the figures as JSON, and write no file")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from tqdm import tqdm

        from crawlerlab.configuration import given_options, replay_policy
        from crawlerlab.live.opening import new_run_path
        from crawlerlab.policy_file import with_policy_file
        from crawlerlab.replay.policies import is_spent
        from crawlerlab.replay.recording import ReplaySource
        from crawlerlab.replay.results import replay_totals, write_replay

        if len(args) != 1:
            raise InputError("Name one recorded run: crawlerlab replay RUN -a strategy=dfs")
        given = given_options(self.settings, cli.read_assignments(opts.a))
        with ReplaySource(args[0], reuse=False) as recording:
            given = with_policy_file(given, partial(is_spent, recording.run, not opts.totals))
            policy = replay_policy(self.settings, recording.policy(given), given)
            if opts.totals:
                if policy.out:
                    raise InputError("--totals writes no file. Leave out either it or out.")
                totals = replay_totals(recording, policy)
                figures = {**asdict(totals), "outcomes": dict(totals.outcomes)}
                figures["not_recorded_share"] = totals.not_recorded_share
                print(json.dumps(figures, indent=2))
                return
            folder = Path(self.settings.get("CRAWLERLAB_RUNS_FOLDER", "runs"))
            path = Path(policy.out or new_run_path(folder, policy)).expanduser()
            with tqdm(unit=" visits", delay=1, disable=None, leave=False) as progress:
                if not write_replay(recording, policy, path, progress.update):
                    print(f"{path} holds this replay already.")
        _summarise(path)


def _summarise(path: Path) -> None:
    from crawlerlab.analysis.metrics import harvest_rate
    from crawlerlab.replay.site import NOT_RECORDED
    from crawlerlab.reports.wording import counted, percent, text_table
    from crawlerlab.store.reader import RunReader, read_totals

    with RunReader(path) as run:
        totals, harvest = read_totals(run.connection), harvest_rate(run)
    missing = totals.errors.get(NOT_RECORDED, 0)
    gaps = f"{counted(missing, 'visit')} ({percent(missing / max(totals.visits, 1))})"
    rows = {
        "Sites": ", ".join(f"{count:,} {name}" for name, count in totals.outcomes.items()),
        "Pages": f"{totals.visits:,} visited",
        "Not recorded": gaps + (": a live crawl would find their links too" if missing else ""),
        "States": f"{totals.states:,}, and {counted(totals.duplicates, 'duplicate')}",
        "Links": f"{totals.links:,} distinct",
        "Scripts": f"{totals.scripts:,} distinct",
        "Lines": None if totals.lines is None else f"{totals.lines:,} distinct",
        "Harvest rate": None if harvest is None else percent(harvest),
        "Run file": str(path),
        "Next": f"crawlerlab report {shlex.quote(str(path))} -o report.html",
    }
    print(text_table([row for row in rows.items() if row[1]], indent=""))
    if not totals.succeeded:
        raise WorkError("No site gave a page. The sites table of the file says why.")
