"""`crawlerlab report`: the summary of a run or of an experiment."""

import argparse
from pathlib import Path

from crawlerlab import cli
from crawlerlab.errors import InputError


class ReportCommand(cli.OfflineCommand):
    usage = "RUN|FOLDER [-o report.html] [--json]"
    summary = "Summarise a run or an experiment, with its methods statement"

    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", metavar="FILE", help="also write a web page")
        add("--json", action="store_true", help="print JSON instead of text")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise InputError(f"Name one run file or experiment folder: report {self.usage}")
        source = Path(args[0]).expanduser()
        output = None if opts.output is None else Path(opts.output).expanduser()
        if source.is_dir():
            from crawlerlab.reports.experiment import report_experiment

            print(report_experiment(source, output, opts.json))
        else:
            from crawlerlab.reports.run_report import report_run

            print(report_run(source, output, opts.json))
