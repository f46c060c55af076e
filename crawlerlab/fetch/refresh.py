"""Finds where a response refreshes to, for those who follow it without observing the page."""

from collections.abc import Mapping
from functools import partial

from crawlerlab.frontier.observation import HttpResponse
from crawlerlab.isolation import isolated
from crawlerlab.web.domains import party_of
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page
from crawlerlab.web.urls import is_web


async def refresh_target(response: HttpResponse) -> str | None:
    """Return the web URL to which a response refreshes. A page past the limits has none."""
    work = partial(_refresh_url, response.url, response.body, response.headers)
    try:
        target = await isolated(work, party_of(response.url), len(response.body))
    except LimitError:
        return None
    return target if target and is_web(target) else None


def _refresh_url(url: str, body: bytes, headers: Mapping[str, str]) -> str | None:
    return Page(url, body, headers.get("content-type")).refresh_url(headers.get("refresh"))
