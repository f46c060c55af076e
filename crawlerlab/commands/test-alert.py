"""`crawlerlab test-alert watches.toml`. Scrapy names a command after its file."""

import argparse

from crawlerlab import cli
from crawlerlab.configuration import given_options
from crawlerlab.errors import InputError, WorkError


class TestAlertCommand(cli.OfflineCommand):
    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.watch.alerts.messages import TEST_MESSAGE
        from crawlerlab.watch.invocation import read_invocation
        from crawlerlab.watch.watchlist import load

        if len(args) > 1:
            raise self.misuse("Name one file")
        given = given_options(self.settings, {"watches": args[0]} if args else {})
        options, policy = read_invocation(given, self.settings)
        path = options.list_path
        channels = load(path).channels
        if not channels:
            raise InputError(f'{path} names no channel. Add notify = ["APPRISE-URL"] at its top.')
        failures = 0
        for number, channel in enumerate(channels, 1):
            error = channel.send(*TEST_MESSAGE, network=policy.network)
            failures += error is not None
            print(f"{number}. {channel.service_name}: {error or 'sent'}", flush=True)
        if failures:
            raise WorkError(f"{failures} of {len(channels)} channels failed. Check them in {path}.")
