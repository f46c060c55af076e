"""`python -m crawlerlab.demo` serves the demo site until it is interrupted."""

import argparse
import math
import signal
import sys
import threading
from contextlib import suppress

from crawlerlab.demo import DemoSite, serve
from crawlerlab.errors import InputError


def main() -> int:
    default = DemoSite()
    parser = argparse.ArgumentParser(
        prog="python -m crawlerlab.demo", description="Serve the demo site on loopback."
    )
    add = parser.add_argument
    add("--port", type=int, default=0, help="default: any free port")
    add("--size", type=int, default=default.size, help="about how many pages (%(default)s)")
    add("--seed", type=int, default=default.seed, help="decides text and links (%(default)s)")
    add("--links", type=int, default=default.links_per_page, help="anchors a page (%(default)s)")
    add("--latency", type=float, default=0.0, metavar="SECONDS", help="delay of every answer")
    options = parser.parse_args()
    if not 0 <= options.port <= 65535:
        parser.error("--port must be from 0 to 65535")
    if not 0 <= options.latency < math.inf:
        parser.error("--latency must be 0 or more seconds")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        site = DemoSite(options.seed, options.size, options.links)
        with (
            suppress(KeyboardInterrupt),
            serve(site, options.port, latency_seconds=options.latency) as server,
        ):
            print(server.url, flush=True)
            threading.Event().wait()
    except InputError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(f"Cannot listen on port {options.port}: {error}. Try --port 0.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
