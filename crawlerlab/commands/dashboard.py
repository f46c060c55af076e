"""`crawlerlab dashboard watches.toml`."""

import argparse
import os
from functools import partial

from crawlerlab import cli
from crawlerlab.configuration import given_options
from crawlerlab.errors import InputError, require

TOKEN_VARIABLE = "CRAWLERLAB_DASHBOARD_TOKEN"
_HOST_HELP = "the address to listen on (127.0.0.1); any beyond this machine needs a token"


class DashboardCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        repeated = partial(add, action="append", default=[])
        repeated("-a", metavar="NAME=VALUE", help="set an option of the checks (repeatable)")
        add("--port", default="8077", metavar="N", help="the port to serve on (8077; 0 for any)")
        add("--host", default="127.0.0.1", metavar="ADDRESS", help=_HOST_HELP)
        add("--token", help=f"the secret that visitors must give; safer in {TOKEN_VARIABLE}")
        repeated("--allow-host", metavar="NAME", help="also answer to this host name (repeatable)")
        add("--no-checks", action="store_true", help="check only when asked, not on a schedule")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        if len(args) > 1:
            raise self.misuse("Name one file")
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
