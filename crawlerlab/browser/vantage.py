"""How the browser presents itself to sites: its device, language, identity and privacy signal."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from crawlerlab.errors import InputError, suggest
from crawlerlab.policy import Policy

_PLATFORMS = {"darwin": "Macintosh; Intel Mac OS X 10_15_7", "win32": "Windows NT 10.0; Win64; x64"}
_DEVICE_OPTIONS = ("viewport", "screen", "device_scale_factor", "is_mobile", "has_touch")


def user_agent(policy: Policy, crawler_agent: str, chromium_version: str) -> str:
    """Return the User-Agent. Raises `InputError` for a device that Playwright does not know."""
    device_agent: str = _device(policy.device)["user_agent"] if policy.device else ""
    if policy.identity == "crawler":  # sites choose their mobile pages by the device's words
        return f"{device_agent} {crawler_agent}".lstrip()
    contact = f" (+{policy.contact})" if policy.contact else ""
    return (device_agent or _ordinary_agent(chromium_version)) + contact


def flags(policy: Policy) -> list[str]:
    wanted = {
        "--disable-blink-features=AutomationControlled": policy.identity == "browser",
        # Chromium heeds only the last such list, so this one repeats Playwright's.
        "--enable-features=CDPScreenshotNewSurface,GlobalPrivacyControlForce": policy.gpc,
    }
    return [flag for flag, is_wanted in wanted.items() if is_wanted]


def context_options(policy: Policy) -> dict[str, Any]:
    """Return the screen and the locale. A `viewport` that was changed wins over the device's."""
    device = _device(policy.device) if policy.device else {}
    options = {name: device[name] for name in _DEVICE_OPTIONS if name in device}
    if not device or policy.viewport != Policy.viewport:
        width, height = map(int, policy.viewport.split("x"))
        options["viewport"] = {"width": width, "height": height}
    return options | {"locale": policy.locale or "en-US"}


def viewport(policy: Policy) -> str:
    return "{width}x{height}".format_map(context_options(policy)["viewport"])


def _ordinary_agent(version: str) -> str:
    """Return the User-Agent of Chromium with a window, in which only the major version varies."""
    platform = _PLATFORMS.get(sys.platform, "X11; Linux x86_64")
    return (
        f"Mozilla/5.0 ({platform}) AppleWebKit/537.36 (KHTML, like Gecko) "
        f"Chrome/{version.partition('.')[0]}.0.0.0 Safari/537.36"
    )


@cache
def _device(name: str) -> dict[str, Any]:
    devices: dict[str, dict[str, Any]] = ask_playwright(lambda it: dict(it.devices))
    if found := next((each for key, each in devices.items() if key.lower() == name.lower()), None):
        return found
    raise InputError(f"Unknown device {name!r}. {suggest(name, devices)}")


def ask_playwright(question: Callable[[Any], Any]) -> Any:
    """Start Playwright for one question, in a thread, since it refuses to block an event loop."""
    from playwright.sync_api import sync_playwright

    def ask() -> Any:
        with sync_playwright() as playwright:
            return question(playwright)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(ask).result()
