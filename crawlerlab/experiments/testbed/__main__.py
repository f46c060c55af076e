"""Run one testbed application until Ctrl-C, to look at it or to try out its file."""

import argparse
import sys
from pathlib import Path

from crawlerlab.errors import CrawlerlabError
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.testbed.description import find_app, read_app
from crawlerlab.experiments.testbed.instance import Instance


def main() -> int:
    command = "python -m crawlerlab.experiments.testbed"
    parser = argparse.ArgumentParser(command, description=__doc__)
    add = parser.add_argument
    add("app", help="a built-in application's name, or your own .toml file")
    add("--port", type=int, help="the port to serve on (any free one)")
    add("--log", type=Path, default="testbed.log", help="the file for its output (%(default)s)")
    options = parser.parse_args()
    try:
        app = read_app(find_app(options.app, Path.cwd()))
        app.check_needs()
        with ProcessGroup(options.log) as group:
            instance = Instance(app, group, options.port)
            instance.start()
            print(f"{app.name} is at {instance.origin}{app.home}")
            if app.source:
                print(f"Coverage records go to {instance.coverage_file}")
            print(f"Its output goes to {options.log}. Ctrl-C stops it.", flush=True)
            group.wait_until(lambda: False)
    except KeyboardInterrupt:
        pass
    except (CrawlerlabError, OSError) as error:
        print(error, file=sys.stderr)
        return error.exit_status if isinstance(error, CrawlerlabError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
