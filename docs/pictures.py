"""Remakes the README's pictures from runs on the demo site: `python -m docs.pictures FOLDER`.

FOLDER keeps the runs, so a second call repeats only the pictures.
"""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.measures import CHROMIUM_FLAGS
from crawlerlab.browser.chromium import find_chromium
from crawlerlab.demo import DemoSite, serve

_DOCS = Path(__file__).resolve().parent
_CRAWLERLAB = [sys.executable, "-m", "crawlerlab"]
_CRAWLS = {
    "reject": "measure -a sites=demo:consent -a consent=reject -a identity=browser -a max_pages=2",
    "audit": "inventory -a check_resources=true",
    "app": "measure -a preset=thorough -a max_pages=120",
}
_CROPS = {
    "consent": ("reject.html", "#consent", 520),
    "audit": ("audit.html", "#issues", 378),
    "endpoints": ("app.html", "#endpoints", 430),
    "strategies": ("results/report.html", "#growth", 440),
    "report": ("audit.html", "body", 718),
}
"""Each picture's page, the element at its top, and its height in pixels."""
_WATCH = """[[watch]]
name = "Offer of the week"
url = "{url}shop/item?id=1"
select = "h1, .price, main table, .note"
"""


def _run(command: str) -> None:
    subprocess.run([*_CRAWLERLAB, *shlex.split(command)], check=True, stdout=subprocess.DEVNULL)


def _make_reports() -> None:
    for name, options in _CRAWLS.items():
        _run(f"crawl {options} -a network=local -a out={name}.sqlite")
        _run(f"report {name}.sqlite -o {name}.html")
    example = _DOCS.parent / "examples/demo-experiment.toml"
    _run(f"experiment {shlex.quote(str(example))} -o results")
    _run("report results")


def _watch_a_change() -> None:
    """Check a page of the shop twice. The second time, the site has another seed."""
    port = 0
    for seed in (0, 1):
        with serve(DemoSite(seed), port) as server:
            port = server.port
            Path("watches.toml").write_text(_WATCH.format(url=server.url))
            _run("crawl watch -a network=local -a recheck=all")


@contextmanager
def _dashboard() -> Iterator[str]:
    flags = ["--port=0", "--no-checks", "--allow-host=watch.localhost"]
    command = [*_CRAWLERLAB, "dashboard", "watches.toml", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.findall(r":(\d+)/", process.stdout.readline())[0]
            yield f"http://watch.localhost:{port}/"
        finally:
            process.terminate()


def _save(tab: Page, name: str, url: str, selector: str, height: int) -> None:
    tab.goto(url)
    box = tab.locator(selector).first.bounding_box()
    shot = tab.screenshot(full_page=True, clip=box | {"height": min(height, box["height"])})
    picture = Image.open(BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(_DOCS / f"images/{name}.png", optimize=True)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        _make_reports()
        if not Path("watch.sqlite").exists():
            _watch_a_change()
        with sync_playwright() as playwright, _dashboard() as dashboard_url:
            path = find_chromium(None).path
            browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
            tab = browser.new_page(viewport={"width": 960, "height": 720})
            for name, (page, selector, height) in _CROPS.items():
                _save(tab, name, Path(page).resolve().as_uri(), selector, height)
            _save(tab, "watch", f"{dashboard_url}changes/1", "body", 394)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
