"""`scrapy experiment FILE.toml -o FOLDER`."""

import argparse
from pathlib import Path

from scrapy.settings import default_settings

from crawlerlab import cli
from crawlerlab.errors import InputError


class Command(cli.OfflineCommand):
    def syntax(self) -> str:
        return "FILE.toml -o FOLDER [--workers N] [--cluster ADDRESS] [--dry-run]"

    def short_desc(self) -> str:
        return "Run a grid of policies against sites, recorded runs or applications"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-o", "--output", metavar="FOLDER", help="for results.csv, run files and logs")
        add("--workers", metavar="N", help="cells at once (half the cores, or a cluster's threads)")
        add("--cluster", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786")
        add("--dry-run", action="store_true", help="check the file and list its cells")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.experiments.experiment import list_cells, run_experiment
        from crawlerlab.experiments.plan import read_plan

        if len(args) != 1 or not (opts.output or opts.dry_run):
            raise InputError(f"Name one file and a folder: experiment {self.syntax()}")
        if opts.workers is not None and not (opts.workers.isdecimal() and int(opts.workers[:9])):
            raise InputError("--workers must be a whole number from 1 upwards.")
        plan = read_plan(
            Path(args[0]).expanduser(),
            {name: value for name, value in vars(default_settings).items() if name.isupper()},
            cli.read_assignments(opts.set),
            on_cluster=opts.cluster is not None,
        )
        folder = Path(opts.output) if opts.output else None
        if opts.dry_run or folder is None:
            list_cells(plan, folder)
        else:
            run_experiment(plan, folder, opts.workers and int(opts.workers[:9]), opts.cluster)
