"""What a rendered page costs, against release 1.0, and whether memory stays flat.

    python -m benchmarks.rendering cpu [--pages 20]   (needs nginx)
    python -m benchmarks.rendering memory [--pages 1020]   (a few visits are not pages)

Both need Linux. The whole process tree is Python, Playwright's driver and Chromium.
The first also needs what release 1.0 rendered with: pip install scrapy-playwright
"""

import argparse
import ctypes
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

import psutil
import trustme
from PIL import Image

from benchmarks.support import Verdicts, as_released, crawl_command
from crawlerlab.demo import DemoSite, serve
from tests.support.servers import free_port, listening

GREATEST_PYTHON_RATIO = 0.6
GREATEST_TREE_RATIO = 1.15
GREATEST_MEMORY_GROWTH = 1.1
_SET_CHILD_SUBREAPER = 36
_HOSTS = [f"party{number}.localhost" for number in range(15)]

_NGINX = r"""
daemon off; master_process off; pid nginx.pid; events {{ worker_connections 1024; }}
http {{
    types {{ text/html html; text/javascript js; image/png png; }}
    access_log off; gzip on; gzip_types text/javascript;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl http2; root {folder};
        ssl_certificate site.pem; ssl_certificate_key site.pem;
        location ~ \.js$ {{ expires 1h; }}
        location /pixel {{ add_header Cache-Control no-store; empty_gif; }}
    }}
}}
"""


def column(path: Path, query: str) -> list[str]:
    with closing(sqlite3.connect(path)) as connection:
        return [row[0] for row in connection.execute(query)]


def write_site(folder: Path, port: int, pages: int) -> None:
    """Each page has 22 cacheable scripts on 15 hosts, a pixel from each, and 26 new images."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("site.localhost", *_HOSTS)
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, folder=folder))
    Image.effect_noise((100, 100), 40).save(folder / "image.png")
    scripts = ""
    for number in range(22):
        origin = f"https://{_HOSTS[number % len(_HOSTS)]}:{port}"
        code = "".join(f"function f{number}_{n}(a) {{ return a + {n} }};" for n in range(500))
        pixel = f"new Image().src = '{origin}/pixel?{number}' + location.pathname"
        (folder / f"{number}.js").write_text(code + pixel)
        scripts += f"<script async src={origin}/{number}.js></script>"
    for page in range(pages):
        images = "".join(f"<img src=/image.png?{page}-{number}>" for number in range(26))
        link = f"<a href=/{page + 1}.html>Page {page}</a>"
        (folder / f"{page}.html").write_text(f"<!doctype html>{link}{scripts}{images}")


def cpu_seconds(command: list[str], folder: Path) -> tuple[float, float]:
    """Return the CPU time of a crawl's Python processes, and of its whole tree."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    trust = {"SSL_CERT_FILE": str(folder / "ca.pem")}
    crawl = psutil.Popen(command, cwd=folder, env=os.environ | trust, stdout=subprocess.DEVNULL)
    pythons, family, ended = {}, set(), None
    while not ended:
        time.sleep(0.25)
        ended = os.waitid(os.P_PID, crawl.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        for member in (crawl, *crawl.children(recursive=True)):
            with suppress(psutil.Error):
                family.add(member)
                if member.name().startswith("python"):
                    pythons[member.pid] = sum(member.cpu_times()[:2])
    if crawl.wait():
        sys.exit(f"{command} failed")
    psutil.wait_procs(family, timeout=10)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(pythons.values()), sum(after[:2]) - sum(before[:2])


def compare_cpu(pages: int, folder: Path) -> bool:
    # Chromium orphans some of its processes, whose time would otherwise go uncounted.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    port, costs, verdicts = free_port(), {}, Verdicts()
    write_site(folder, port, pages)
    url = f"https://site.localhost:{port}/0.html"
    command = crawl_command(url=url, render=True, max_pages=pages)
    with listening(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"], port):
        for name, each in (("release 1.0", as_released(command)), ("now", command)):
            costs[name] = python, tree = cpu_seconds(each, folder)
            (answered,) = column(folder / "run.sqlite", "SELECT sum(status = 200) FROM requests")
            print(f"{name:<12} Python {python:5.1f} s, all processes {tree:5.1f} s")
            verdicts.hold(int(answered) == 70 * pages, f"{answered} requests of {pages} pages")
    python, tree = (new / old for old, new in zip(*costs.values(), strict=True))
    verdicts.hold(python <= GREATEST_PYTHON_RATIO, f"Python: {python:.2f} of the release's CPU")
    verdicts.hold(tree <= GREATEST_TREE_RATIO, f"All processes: {tree:.2f} of the release's CPU")
    return not verdicts.failed


def tree_megabytes(process: psutil.Process) -> float:
    """Anonymous memory. Any share of mapped files would move with other browsers on the machine."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                memory = member.memory_info()
                total += memory.rss - memory.shared
    return total / 2**20


def watch_memory(pages: int, folder: Path) -> bool:
    out, answered = folder / "memory.sqlite", set()
    samples: dict[int, list[float]] = {}
    with serve(
        DemoSite(size=2 * pages), on_request=lambda seen: answered.add(seen.target)
    ) as server:
        crawl = psutil.Popen(
            crawl_command(url=server.url, out=out, render=True, max_pages=pages),
            stdout=subprocess.DEVNULL,
        )
        while crawl.poll() is None:
            time.sleep(3)
            with suppress(sqlite3.Error):
                done = len(column(out, "SELECT seq FROM pages")) if answered else 0
                if 0 < done < pages:
                    samples.setdefault(5 * done // pages, []).append(tree_megabytes(crawl))
    rendered = len(column(out, "SELECT seq FROM pages WHERE elements IS NOT NULL"))
    fifths = [median(samples[fifth]) for fifth in sorted(samples)]
    print(f"{rendered} rendered pages. Median MB in each fifth:", *(f"{mb:.0f}" for mb in fifths))
    print(f"The last fifth over the second: {fifths[-1] / fifths[1]:.2f}")
    return crawl.returncode == 0 and fifths[-1] <= GREATEST_MEMORY_GROWTH * fifths[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cpu", "memory"])
    parser.add_argument("--pages", type=int)
    arguments = parser.parse_args()
    run, pages = (compare_cpu, 20) if arguments.what == "cpu" else (watch_memory, 1020)
    with tempfile.TemporaryDirectory() as folder:
        return 0 if run(arguments.pages or pages, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
