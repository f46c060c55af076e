"""The closed lists of outcomes, reasons and errors. docs/run-file.md prints them."""

OUTCOMES = {
    "exhausted": "Every link was visited or has a reason why not.",
    "page_budget": "`max_pages` was reached with links left.",
    "time_budget": "`max_seconds` was reached.",
    "robots": "robots.txt closes the first page, or answers with a server error.",
    "dns": "The name does not resolve.",
    "tls": "The TLS handshake or the certificate failed.",
    "timeout": "The server did not answer in time.",
    "refused": "The connection was refused or dropped, or the `network` option forbids it.",
    "blocked": "The first page is a bot challenge, or answers 403, 429 or 451.",
    "http_error": "The first page answers with an error status other than 403, 429 and 451.",
    "unreadable": "The first page is cut short, past a limit, or a redirect that leads nowhere.",
    "redirected_away": "The first page moves to another domain; see `follow_away`.",
    "opted_out": "The site is on the `opt_out` list.",
    "ignored": "A downloader middleware ignored the request for the first page or robots.txt.",
    "invalid": "The entry is not a usable domain or URL.",
    "not_recorded": "In a replay, the recording lacks the first page.",
    "pending": "The run has not finished this site yet.",
}

CRAWLED_OUTCOMES = frozenset({"exhausted", "page_budget", "time_budget"})

FAILED_OUTCOMES = frozenset(OUTCOMES) - CRAWLED_OUTCOMES - {"invalid", "pending"}
"""What `retry_failed` tries again."""

REASONS = {
    "robots": "Closed by robots.txt, or linked only from a `nofollow` page.",
    "unreachable": "Its host did not answer the request for robots.txt, or went away.",
    "opted_out": "Its host is on the `opt_out` list.",
    "ignored": "A downloader middleware ignored the request for its host's robots.txt.",
    "scope": "It belongs to the site, but lies outside `scope`.",
    "excluded": "Refused by `include` or `exclude`.",
    "extension": "Its extension is in `skip_extensions`.",
    "query": "It has a query, and `queries=false`.",
    "port": "It is on another port, and `any_port=false`.",
    "logout": "It looks like a way to log out, and the crawl is logged in or submits forms.",
    "unsafe": "It is a discovered call that may change data, which only `forms=all` sends.",
    "too_long": "The URL is past the length limit.",
    "trap": "One segment occurs more than four times in its path.",
    "depth": "It lies deeper than `max_depth`, or than the strategy goes.",
    "sampled": "The sampler passed it over.",
    "middleware": "A `LinkMiddleware` of the user's refused it.",
    "similar": "Another URL with the same key came first, or another action on the same control.",
    "loaded": "A rendered page has loaded it, and it holds nothing that `discover` reads.",
    "duplicate_parent": "It is linked only from duplicate pages.",
    "redirect_target": "Another visit passed through it as a redirect hop.",
    "page_budget": "It was pending when `max_pages` was reached.",
    "time_budget": "It was pending or unsettled when `max_seconds` was reached.",
}

ERRORS = {
    "dns": "The name does not resolve.",
    "tls": "The TLS handshake or the certificate failed.",
    "timeout": "No whole answer came within `DOWNLOAD_TIMEOUT`.",
    "refused": "No connection could be made.",
    "proxy": "The proxy did not connect to the host.",
    "reset": "The connection was dropped, or the answer was not HTTP.",
    "incomplete": "The body ended early, or its compression is damaged.",
    "network": "The `network` option forbids the address.",
    "opted_out": "The host is on the `opt_out` list.",
    "blocked": "The answer is a bot challenge.",
    "robots": "It redirects to a URL that robots.txt closes.",
    "unreachable": "It redirects to a host that did not answer the request for robots.txt.",
    "redirected_away": "It redirects out of scope.",
    "redirect_loop": "It redirects in a circle, or more often than the limit.",
    "bad_redirect": "It redirects to something that is not a usable http or https URL.",
    "too_large": "Refused: the body is past the size limit.",
    "too_deep": "Refused: elements are nested past the limit.",
    "too_many_elements": "Refused: it has more elements than the limit.",
    "too_complex": "Refused: reading it is past the limit on processor time or memory, or crashes.",
    "too_many_links": "Refused: it has more references or scripts than the limit.",
    "browser": "The browser failed on it, or could not repeat its clicks.",
    "not_recorded": "A replay visited it, but the recording lacks it.",
    "ignored": "A downloader middleware raised `IgnoreRequest`. It says nothing about the site.",
    "component": "A callback or a middleware raised an exception.",
}

_OUTCOME_OF_ERROR = dict.fromkeys(("reset", "network", "proxy", "unreachable"), "refused")


def failure_outcome(status: int | None, error: str | None) -> str:
    """Return the outcome of a site that gave no page, from how its first request ended."""
    if error:
        return error if error in OUTCOMES else _OUTCOME_OF_ERROR.get(error, "unreadable")
    return "blocked" if status in {403, 429, 451} else "http_error"
