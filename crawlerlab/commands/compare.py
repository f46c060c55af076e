"""`crawlerlab compare`: two runs side by side."""

import argparse
from pathlib import Path

from crawlerlab import cli


class CompareCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", metavar="FILE", help="also write a web page or a workbook")
        add("--json", action="store_true", help="print JSON instead of text")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.reports.comparison_report import report_comparison

        if len(args) != 2:
            raise self.misuse("Name two run files, the earlier first")
        first, second = (Path(name).expanduser() for name in args)
        output = None if opts.output is None else Path(opts.output).expanduser()
        print(report_comparison(first, second, output, opts.json))
