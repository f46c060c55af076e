"""Audits Debian's manuals of SQLite, PostgreSQL and Python, and compares with a slow link checker.

    python -m benchmarks.manuals [PACKAGE ...]

The exit status is 1 unless both find the same dead targets and missing fragments on the same pages.
"""

import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote

from benchmarks.support import CRAWLERLAB, Verdicts, cost_of
from crawlerlab.analysis.tables import RunTables
from crawlerlab.store.reader import RunReader
from tests.support.servers import MANUALS, nginx
from tests.support.slow_links import faults_of


def main() -> int:
    verdicts = Verdicts()
    for package in sys.argv[1:] or MANUALS:
        with tempfile.TemporaryDirectory() as folder, nginx("nginx", MANUALS[package]) as site:
            path = Path(folder, "run.sqlite")
            options = (f"url={site.url}", "network=local", "check_resources=true", f"out={path}")
            cost_of(*CRAWLERLAB, "crawl", "inventory", *(f"-a{each}" for each in options))
            with RunReader(path) as run:
                rows = [row[1:5] for row in RunTables(run).select("issues")]
        dead, missing = faults_of(MANUALS[package], site.url)
        for issue, expected in (("broken_link", dead), ("missing_fragment", missing)):
            found = {
                (page, unquote(target.partition("#")[0] if issue == "broken_link" else target))
                for page, kind, _, target in rows
                if kind == issue
            }
            targets = len({target for _, target in expected})
            claim = f"{package}, {issue}: {targets} targets in {len(expected)} places"
            verdicts.hold(found == expected, claim)
            for page, target in sorted(found ^ expected)[:20]:
                print("  only", "ours" if (page, target) in found else "theirs", page, target)
    return int(verdicts.failed)


if __name__ == "__main__":
    sys.exit(main())
