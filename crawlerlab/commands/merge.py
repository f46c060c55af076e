"""`crawlerlab merge`: the shards of a site list as one run."""

import argparse
from pathlib import Path

from crawlerlab import cli
from crawlerlab.errors import InputError


class MergeCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", metavar="RUN", help="the run file to write")
        add("--overwrite", action="store_true", help="replace the output file if it exists")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.store.merge import merge_runs

        if not args or not opts.output:
            raise self.misuse("Name the shards and the result")
        out = Path(opts.output).expanduser()
        if out.exists() and not opts.overwrite:
            raise InputError(f"{out} exists. Name a new file, or add --overwrite.")
        merge_runs([Path(argument) for argument in args], out)
        print(f"Merged {len(args)} shards into {out}")
