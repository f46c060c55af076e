"""How a crawl went, in the words of a paper's methods section."""

from collections.abc import Mapping

from crawlerlab.reports.wording import counted, listed, number, percent
from crawlerlab.store.reader import Run, Totals, read_totals

OUTCOMES = {
    "exhausted": "ran out of links to follow",
    "page_budget": "reached the page limit",
    "time_budget": "reached the time limit",
    "robots": "denied us the first page in robots.txt",
    "dns": "did not resolve",
    "tls": "failed the TLS handshake",
    "timeout": "timed out",
    "refused": "could not be connected to",
    "blocked": "blocked the crawler",
    "http_error": "answered with an error status",
    "not_recorded": "had no first page in the recording",
    "unreadable": "had an unreadable first page",
    "redirected_away": "redirected to another domain",
    "opted_out": "had opted out",
    "ignored": "had the first request held back by a middleware of ours",
    "invalid": "had no usable address",
    "pending": "had not been finished",
}


def results_sentences(run: Run) -> list[str]:
    totals = read_totals(run.connection)
    return [_outcomes(totals.outcomes), *_visits(run, totals), *_checks(run)]


def _outcomes(outcomes: Mapping[str, int]) -> str:
    """Each with its name in the run file, so that a reader can look it up."""
    told = {f"{OUTCOMES.get(name, 'ended')} ({name})": count for name, count in outcomes.items()}
    sites = sum(outcomes.values())
    if sites <= 1:
        return f"The site {next(iter(told))}." if sites else "The run holds no site."
    return f"Of {number(sites)} sites, {listed(f'{number(n)} {w}' for w, n in told.items())}."


def _visits(run: Run, totals: Totals) -> list[str]:
    if not totals.visits:
        return ["No page was visited."]
    causes = dict(totals.errors)
    ignored = causes.pop("ignored", 0)
    failed = totals.visits - totals.succeeded - ignored
    if by_status := failed - sum(causes.values()):
        causes = {"with a status outside 2xx": by_status, **causes}
    failures = "none failed"
    if failed:
        named = listed(f"{number(count)} {cause}" for cause, count in causes.items())
        failures = f"{number(failed)} ({percent(failed / totals.visits)}) failed: {named}"
    if ignored:
        failures += f"; a downloader middleware ignored {number(ignored)}"
    summed = ", counted within each site and summed" if sum(totals.outcomes.values()) > 1 else ""
    sentences = [
        f"Of {counted(totals.visits, 'visit')}, {failures}.",
        f"The pages held {counted(totals.links, 'distinct link')} and "
        f"{counted(totals.scripts, 'distinct script')}{summed}.",
    ]
    if run.policy.sitemaps:
        sql = "SELECT count(*) FROM visit WHERE via = 'sitemap'"
        (count,) = run.connection.execute(sql).fetchone()
        sentences.append(f"Sitemaps added {counted(count, 'visit')}.")
    return sentences


def _checks(run: Run) -> list[str]:
    if not (run.policy.check_external or run.policy.check_resources):
        return []
    checked, broken, unverified = run.connection.execute(
        "SELECT count(*), total(verdict = 'broken'), total(verdict = 'unverified') FROM checks"
    ).fetchone()
    if not checked:
        return ["No target was checked."]
    return [
        f"Checks of {counted(checked, 'target')} found {number(broken)} broken, and could not "
        f"verify {number(unverified)}."
    ]
