"""The sampling study on real sites: Debian's documentation packages, served on loopback.

python -m benchmarks.sampling [-o FOLDER] [--trials N] [--sizes A,B] [NAME=FOLDER ...]
"""

import argparse
import shlex
import sys
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.support import cost_of, crawl_command
from crawlerlab.analysis.simulation.sampling import ALL, study_sampling, summarise
from crawlerlab.analysis.simulation.workers import available_cores
from crawlerlab.reports.simulation import write_sampling_study
from crawlerlab.reports.wording import percent, text_table

SITES = {
    "postgresql-doc-15": "/usr/share/doc/postgresql-doc-15/html",
    "python3-11-doc": "/usr/share/doc/python3.11/html",
    "git-doc": "/usr/share/doc/git-doc",
    "debian-handbook": "/usr/share/doc/debian-handbook/html",
}
INSTALL = "apt-get install postgresql-doc-15 python3.11-doc git-doc debian-handbook"
FIFTH = 0.2


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *arguments: object) -> None:
        """The crawler hangs up on a body that is not HTML."""


def record(sites: dict[str, str], run: Path) -> None:
    with ExitStack() as stack:
        urls = []
        for name, folder in sites.items():
            if not Path(folder).is_dir():
                sys.exit(f"{folder} is missing. For the default sites: {INSTALL}")
            handler = partial(Handler, directory=folder)
            server = stack.enter_context(Server(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            urls.append(f"http://{name}.localhost:{server.server_port}/\n")
        site_list = run.with_suffix(".txt")
        site_list.write_text("".join(urls))
        cost_of(*crawl_command(sites=site_list, out=run, max_pages="none", fetch_scripts=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", metavar="NAME=FOLDER", help="other sites to study")
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/sampling"))
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--sizes", default="0.05,0.1,0.2,0.5,1")
    parser.add_argument("--reuse", action="store_true", help="keep the folder's recording")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    run = arguments.output / "sites.sqlite"
    if not (arguments.reuse and run.exists()):
        record(dict(site.split("=", 1) for site in arguments.sites) or SITES, run)
    sizes = [FIFTH, *map(float, arguments.sizes.split(","))]
    study = study_sampling(run, sizes=sizes, trials=arguments.trials, workers=available_cores())
    command = shlex.join(["python", "-m", "benchmarks.sampling", *sys.argv[1:]])
    print(write_sampling_study(study, arguments.output, command))

    rows = [
        (
            row.site.split("/")[-2].partition(".")[0] if row.site != ALL else ALL,
            *(row.statistic, row.sampler, percent(row.size), row.truth, row.median_estimate),
            *map(percent, (row.median_error, row.mean_error, row.intervals_hold)),
            *map(percent, (row.median_interval_width, row.pages_saved, row.bytes_saved)),
        )
        for row in summarise(study.trials)
        if (row.sampler, row.size)
        in {("alternate", 1), ("alternate", FIFTH), ("stratified", FIFTH)}
        and (row.truth or row.site == row.statistic == ALL)
    ]
    header = "site statistic sampler budget truth estimate median mean hold width saved bytes"
    print(f"\n{text_table([header.split(), *sorted(rows, key=lambda row: row[:4])])}")


if __name__ == "__main__":
    main()
