"""Measures the memory of all our processes while 128 sites each answer 30 MB at once."""

import gzip
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.support import Verdicts, crawl_command, peak_megabytes
from tests.support.commands import query
from tests.support.neighbours import large_answers
from tests.support.sites import Answer, Site

SITES = 128
BYTES = 30_000_000


def main() -> None:
    packed = Answer(gzip.compress(b"word " * (BYTES // 5)), headers={"Content-Encoding": "gzip"})
    kinds = {"plain": large_answers(), "gzip": {"/": packed}}
    verdicts = Verdicts()
    for name in sys.argv[1:] or kinds:
        site = Site(kinds[name])
        with tempfile.TemporaryDirectory() as folder:
            urls = (site.at(f"s{number}.localhost") for number in range(SITES))
            Path(folder, "sites.txt").write_text("\n".join(urls))
            command = crawl_command(sites="sites.txt")
            peak = peak_megabytes(psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL))
            visits = query(Path(folder, "run.sqlite"), "SELECT status, error, bytes FROM pages")
        site.close()
        verdicts.hold(peak < 1000, f"{name}: all processes together took {peak:.0f} MB")
        is_calm = visits == [(200, None, BYTES)] * SITES and len(site.targets()) == SITES
        verdicts.hold(is_calm, f"{name}: {len(site.targets())} requests gave {Counter(visits)}")
    sys.exit(verdicts.failed)


if __name__ == "__main__":
    main()
