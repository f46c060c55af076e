"""Finds Chromium, says how to start it, and prepares a spider for rendering."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scrapy.crawler import Crawler

from crawlerlab.errors import InputError, require
from crawlerlab.fetch.network import Network

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome", "chromium-headless-shell")
_HOW_TO_GET_ONE = (
    "Install it (apt-get install chromium, or: playwright install chromium), "
    "or name it with -s CRAWLERLAB_CHROMIUM=PATH."
)
# Chromium heeds only the last such list, so this one repeats what matters of Playwright's.
_DISABLED_FEATURES = (
    "AvoidUnnecessaryBeforeUnloadCheckSync AvoidCorsURLLoaderRestartOnRedirect HttpsUpgrades"
    " DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable PaintHolding LensOverlay"
    " ThirdPartyStoragePartitioning MediaRouter OptimizationHints AimEnabled Translate"
    # These cost a process for each window's unseen toolbar, or a new frame for each page.
    " WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI"
    " PreloadTopChromeWebUI SpareRendererForSitePerProcess RenderDocument"
).split()
_FLAGS = (
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    # No name and no address resolves, so whatever escapes interception connects to nothing.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--block-new-web-contents",
    # Frames stay in their page's process, where its session sees their scripts and requests.
    "--disable-site-isolation-trials",
    "--disable-gpu",
)


@dataclass(frozen=True)
class Chromium:
    """An installed Chromium program."""

    path: str
    version: str

    def launch_options(self, given: dict[str, Any]) -> dict[str, Any]:
        """Add ours to the user's PLAYWRIGHT_LAUNCH_OPTIONS, which may not name a proxy."""
        return {
            "executable_path": self.path,
            "handle_sigint": False,  # the crawl closes it, after saving its work
            "ignore_default_args": ["--disable-popup-blocking"],
            **{name: value for name, value in given.items() if name != "proxy"},
            "args": [*given.get("args", ()), *_FLAGS],
        }


def find_chromium(named: str | None) -> Chromium:
    """Find the named Chromium, or one on PATH, or Playwright's own. Raises `InputError`."""
    require("scrapy_playwright", extra="browser", purpose="Rendering")
    if named:
        if (path := shutil.which(Path(named).expanduser())) is None:
            raise InputError(f"CRAWLERLAB_CHROMIUM: {named} is not a program. {_HOW_TO_GET_ONE}")
    elif (path := next(filter(None, map(shutil.which, _NAMES)), None)) is None:
        with ThreadPoolExecutor(1) as thread:  # Playwright refuses to block an event loop's thread
            path = shutil.which(thread.submit(_playwrights_own).result())
    if path is None:
        raise InputError(f"Rendering needs Chromium, and none was found. {_HOW_TO_GET_ONE}")
    return Chromium(str(path), _version(str(path)))


def _playwrights_own() -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return playwright.chromium.executable_path


def _version(path: str) -> str:
    try:
        said = subprocess.run([path, "--version"], capture_output=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    if (version := re.search(rb"\d+(\.\d+){3}", said)) is None:
        raise InputError(f"{path} does not answer --version as Chromium does. {_HOW_TO_GET_ONE}")
    return version[0].decode()


class BrowserSetup:
    """What a spider needs to render. Raises `InputError` if the extra or Chromium is missing."""

    def __init__(self, crawler: Crawler, network: Network) -> None:
        name = "CRAWLERLAB_CHROMIUM"
        chromium = find_chromium(crawler.settings.get(name) or os.environ.get(name))
        from crawlerlab.browser.process import Browser
        from crawlerlab.browser.tab import waits_of

        self.browser = Browser(crawler, chromium)
        self.open_sites = crawler.settings.getint("PLAYWRIGHT_MAX_CONTEXTS") or min(
            2 * (os.cpu_count() or 1), 16
        )
        """The most sites that are rendered at once. Each holds a process of some 150 MB."""
        self.notes: dict[str, Any] = {
            "version": chromium.version,
            "viewport": network.policy.viewport,
            "waits": vars(waits_of(network)),
        }
