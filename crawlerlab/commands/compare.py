"""`crawlerlab compare`: two runs side by side."""

import argparse
from pathlib import Path

from crawlerlab import cli
from crawlerlab.errors import InputError


class CompareCommand(cli.OfflineCommand):
    usage = "A B [-o report.html|changes.xlsx] [--json]"
    summary = "Compare two runs: their policies, coverage, pages and issues"

    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", metavar="FILE", help="also write a web page or a workbook")
        add("--json", action="store_true", help="print JSON instead of text")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.reports.comparison_report import report_comparison

        if len(args) != 2:
            raise InputError(f"Name two run files, the earlier first: compare {self.usage}")
        first, second = (Path(name).expanduser() for name in args)
        output = None if opts.output is None else Path(opts.output).expanduser()
        print(report_comparison(first, second, output, opts.json))
