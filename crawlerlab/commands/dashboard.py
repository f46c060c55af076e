"""`crawlerlab dashboard watches.toml`."""

import argparse
import os

from crawlerlab import cli
from crawlerlab.configuration import given_options
from crawlerlab.errors import InputError, require

TOKEN_VARIABLE = "CRAWLERLAB_DASHBOARD_TOKEN"


class DashboardCommand(cli.OfflineCommand):
    usage = "[watches.toml] [-a out=watch.sqlite] [--port N] [--host ADDRESS] [--no-checks]"
    summary = "Manage a watch list in the browser, and run its checks"

    def add_flags(self, add: cli.AddArgument) -> None:
        add("-a", action="append", default=[], metavar="NAME=VALUE", help="an option of the sweeps")
        add("--port", default="8077", metavar="N", help="8077; 0 picks a free one")
        add("--host", default="127.0.0.1", metavar="ADDRESS", help="beyond loopback, needs a token")
        add("--token", help=f"what visitors must present; better set {TOKEN_VARIABLE}")
        add("--allow-host", action="append", default=[], metavar="NAME", help="a name to answer to")
        add("--no-checks", action="store_true", help="check only on request; cron does the rest")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) > 1:
            raise InputError(f"Name one file: dashboard {self.usage}")
        if not (opts.port.isdecimal() and int(opts.port[:9]) < 2**16):
            raise InputError("--port must be a number from 0 to 65535.")
        for module in ("flask", "waitress", "tomlkit", "rapidfuzz"):
            require(module, extra="watch", purpose="The dashboard")
        from crawlerlab.watch.dashboard.access import AccessControl
        from crawlerlab.watch.dashboard.app import serve
        from crawlerlab.watch.invocation import OPTION_NAMES

        arguments = cli.read_assignments(opts.a) | ({"watches": args[0]} if args else {})
        inherited = given_options(self.settings, {}).items()
        token = opts.token or os.environ.get(TOKEN_VARIABLE) or None
        serve(
            {name: value for name, value in inherited if name in OPTION_NAMES} | arguments,
            opts.set,
            AccessControl(opts.host, token, opts.allow_host),
            int(opts.port),
            scheduled=not opts.no_checks,
        )
