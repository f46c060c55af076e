"""`crawlerlab export`: a run in another format."""

import argparse
from pathlib import Path

from crawlerlab import cli
from crawlerlab.errors import InputError


class ExportCommand(cli.OfflineCommand):
    usage = "RUN -o FILE [--table NAME] [--redact]"
    summary = "Write a run as a table, workbook, graph, sitemap, URL list, archive or OpenAPI"

    def add_flags(self, add: cli.AddArgument) -> None:
        formats = ".csv .jsonl .parquet .xlsx .graphml .xml .txt .har .warc .warc.gz openapi.json"
        add("-o", "--output", metavar="FILE", help=f"its extension is the format: {formats}")
        add("--table", metavar="NAME", help="the table to write, such as links or broken_links")
        add("--redact", action="store_true", help="hash URLs and drop text; FILE may be .sqlite")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.reports.exports import export

        if len(args) != 1 or not opts.output:
            raise InputError(f"Name one run file and the file to write: export {self.usage}")
        source, output = Path(args[0]).expanduser(), Path(opts.output).expanduser()
        print(export(source, output, opts.table, redact=opts.redact))
