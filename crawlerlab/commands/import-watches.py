"""`crawlerlab import-watches FILE -o watches.toml`. Scrapy names a command after its file."""

import argparse
from pathlib import Path

from crawlerlab import cli
from crawlerlab.errors import require


class ImportWatchesCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", default="watches.toml", metavar="FILE", help="the list to add to")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) != 1:
            raise self.misuse("Name one file")
        require("tomlkit", extra="watch", purpose="Importing watches")
        from crawlerlab.watch.importers import import_watches

        source, target = Path(args[0]).expanduser(), Path(opts.output).expanduser()
        print("\n".join(import_watches(source, target)))
