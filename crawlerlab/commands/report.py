"""`crawlerlab report`: the summary of a run or of an experiment."""

import argparse
import sys
from pathlib import Path

from crawlerlab import cli
from crawlerlab.errors import InputError


class ReportCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", metavar="FILE", help="also write a web page")
        add("--json", action="store_true", help="print JSON instead of text")
        add(
            "--fail-on", metavar="NAMES", help="exit with 3 on such an issue: error, broken_link..."
        )
        add("--baseline", metavar="RUN", help="with --fail-on, pass the issues that this run has")
        add("--accept", metavar="FILE", help="with --fail-on, pass the issues that this file lists")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise self.misuse("Name one run file or experiment folder")
        source = Path(args[0]).expanduser()
        output = None if opts.output is None else Path(opts.output).expanduser()
        if opts.fail_on is not None:
            self._gate(source, output, opts)
        elif opts.baseline or opts.accept:
            raise InputError("--baseline and --accept belong to a gate. Add --fail-on error.")
        elif source.is_dir():
            from crawlerlab.reports.experiment import report_experiment

            print(report_experiment(source, output, opts.json))
        else:
            from crawlerlab.reports.run_report import report_run

            print(report_run(source, output, opts.json))

    def _gate(self, source: Path, output: Path | None, opts: argparse.Namespace) -> None:
        from crawlerlab.reports.gate import FAILED, judge
        from crawlerlab.reports.run_report import report_run

        files = (
            None if name is None else Path(name).expanduser()
            for name in (opts.baseline, opts.accept)
        )
        text, fails = judge(source, opts.fail_on, *files)
        self.exitcode = FAILED if fails else 0  # first, since a pipe may close on what follows
        report = report_run(source, output, opts.json) if output or opts.json else ""
        if opts.json:
            print(report)
        print(text, file=sys.stderr if opts.json else sys.stdout)
