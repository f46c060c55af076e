"""`crawlerlab export`: a run in another format."""

import argparse
from pathlib import Path

from crawlerlab import cli


class ExportCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        formats = ".csv .jsonl .parquet .xlsx .graphml .xml .txt .har .warc .warc.gz openapi.json"
        add("-o", "--output", metavar="FILE", help=f"its extension is the format: {formats}")
        add("--table", metavar="NAME", help="the table to write, such as links or broken_links")
        add("--redact", action="store_true", help="hash URLs and drop text; FILE may be .sqlite")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.reports.exports import export

        if len(args) != 1 or not opts.output:
            raise self.misuse("Name one run file and the file to write")
        source, output = Path(args[0]).expanduser(), Path(opts.output).expanduser()
        print(export(source, output, opts.table, redact=opts.redact))
