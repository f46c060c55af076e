"""Finds Chromium, says how to start it, and prepares a spider for rendering."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware

from crawlerlab.browser import vantage
from crawlerlab.browser.traffic import Upstream, UpstreamFinder
from crawlerlab.errors import InputError, require
from crawlerlab.fetch.network import Network

_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "chrome"),
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_NEVER, _ALLOW, _BLOCK = 2, 0, 1  # as Chromium's preferences spell them
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END", re.DOTALL)
_HOW_TO_GET_ONE = (
    "Install it (apt-get install chromium, or: playwright install chromium), "
    "or name it with -s CRAWLERLAB_CHROMIUM=PATH."
)
# Chromium heeds only the last such list, so this one repeats what matters of Playwright's.
_DISABLED_FEATURES = (
    "AvoidUnnecessaryBeforeUnloadCheckSync AvoidCorsURLLoaderRestartOnRedirect HttpsUpgrades"
    " DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable PaintHolding LensOverlay"
    " MediaRouter OptimizationHints AimEnabled Translate PreconnectToSearch"
    " NetworkTimeServiceQuerying"
    # These would send requests that are never paused, and so never judged.
    " Prerender2 Reporting NetworkErrorLogging BackgroundFetch"
    # These cost a process for each window's unseen toolbar, or a new frame for each page.
    " WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI"
    " PreloadTopChromeWebUI SpareRendererForSitePerProcess RenderDocument"
).split()
_FLAGS = (
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    # Only our proxy's address resolves, and loopback goes through it like all else.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--proxy-bypass-list=<-loopback>",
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

    def launch_options(self, given: dict[str, Any], proxy_port: int = 0) -> dict[str, Any]:
        """Add ours to the user's PLAYWRIGHT_LAUNCH_OPTIONS, which may not name a proxy.

        Without the port of our own proxy, the browser can connect to nothing.
        """
        proxy = f"--proxy-server=127.0.0.1:{proxy_port}"
        return {
            "executable_path": self.path,
            "handle_sigint": False,  # the crawl closes it, after saving its work
            "ignore_default_args": ["--disable-popup-blocking"],
            **{name: value for name, value in given.items() if name != "proxy"},
            "args": [*given.get("args", ()), *_FLAGS, proxy],
        }


def find_chromium(named: str | None) -> Chromium:
    """Find the Chromium named here or in the environment, or else any. Raises `InputError`."""
    if sys.platform == "win32":  # Playwright's subprocess needs another event loop than Scrapy's
        raise InputError("Rendering does not work on Windows itself. Run crawlerlab under WSL.")
    require("playwright", extra="browser", purpose="Rendering")
    if named := named or os.environ.get("CRAWLERLAB_CHROMIUM"):
        if (path := shutil.which(Path(named).expanduser())) is None:
            raise InputError(f"CRAWLERLAB_CHROMIUM: {named} is not a program. {_HOW_TO_GET_ONE}")
    elif (path := next(filter(None, map(shutil.which, _NAMES)), None)) is None:
        path = shutil.which(vantage.ask_playwright(lambda it: it.chromium.executable_path))
    if path is None:
        raise InputError(f"Rendering needs Chromium, and none was found. {_HOW_TO_GET_ONE}")
    if re.search("headless.shell", Path(path).name):  # it does not read `preferences`
        raise InputError(
            f"{path} prefetches pages that robots.txt and your rules close, and cannot be told "
            f"not to. Use a whole Chromium. {_HOW_TO_GET_ONE}"
        )
    return Chromium(str(path), _version(str(path)))


def _version(path: str) -> str:
    try:
        said = subprocess.run([path, "--version"], capture_output=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    if (version := re.search(rb"\d+(\.\d+){3}", said)) is None:
        raise InputError(f"{path} does not answer --version as Chromium does. {_HOW_TO_GET_ONE}")
    return version[0].decode()


def preferences(network: Network) -> dict[str, Any]:
    """Return the profile's preferences. No flag says these things."""
    blocks = network.policy.third_party_cookies == "block"
    profile: dict[str, Any] = {"cookie_controls_mode": _BLOCK if blocks else _ALLOW}
    if not network.http.cookies:
        profile["default_content_setting_values"] = {"cookies": _NEVER}
    return {
        "profile": profile,
        "net": {"network_prediction_options": _NEVER},  # preloaded pages would escape the rules
        "certificates": {"ca_certificates": _own_authorities()},
    }


def _own_authorities() -> list[str]:
    path = Path(os.environ.get("SSL_CERT_FILE", ""))
    text = path.read_text("latin-1") if path.is_file() else ""
    return ["".join(found.split()) for found in _CERTIFICATE.findall(text)]


def _upstream_finder(crawler: Crawler) -> UpstreamFinder:
    """Return a function that asks Scrapy's own middleware for a URL's proxy."""
    from crawlerlab.handlers import send_options

    if not crawler.settings.getbool("HTTPPROXY_ENABLED"):
        return lambda url: None
    middleware = HttpProxyMiddleware.from_crawler(crawler)

    def find(url: str) -> Upstream | None:
        middleware.process_request(request := Request(url))
        return Upstream.of(send_options(request, 0, 0))

    return find


class BrowserSetup:
    """What a spider needs to render. Raises `InputError` if the extra or Chromium is missing."""

    def __init__(self, crawler: Crawler, network: Network) -> None:
        chromium = find_chromium(crawler.settings.get("CRAWLERLAB_CHROMIUM"))
        from crawlerlab.browser.browsing import load_equipment
        from crawlerlab.browser.process import Browser
        from crawlerlab.browser.tab import waits_of

        self.equipment = load_equipment(network.policy, crawler.settings)
        agent = vantage.user_agent(network.policy, network.http.user_agent, chromium.version)
        network.http = replace(network.http, user_agent=agent)
        given = crawler.settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS")
        # A context's User-Agent does not reach all the requests of workers.
        given["args"] = [*given.get("args", ()), f"--user-agent={agent}"]
        given["args"] += vantage.flags(network.policy)
        if not network.http.verify_tls:
            given["args"].append("--ignore-certificate-errors")
        launch_options = partial(chromium.launch_options, given)
        self.browser = Browser(launch_options, preferences(network), _upstream_finder(crawler))
        self.open_sites = crawler.settings.getint("PLAYWRIGHT_MAX_CONTEXTS") or min(
            2 * (os.cpu_count() or 1), 16
        )
        """The most sites that are rendered at once. Each holds a process of some 150 MB."""
        self.notes: dict[str, Any] = {
            "version": chromium.version,
            "viewport": vantage.viewport(network.policy),
            "waits": vars(waits_of(network)),
        }
