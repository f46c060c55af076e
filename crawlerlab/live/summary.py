"""What a crawl tells the person at the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping

from crawlerlab.frontier.vocabulary import ERRORS, FAILED_OUTCOMES, OUTCOMES
from crawlerlab.live.opening import OpenedRun
from crawlerlab.policy import Policy
from crawlerlab.store.reader import FAILED_IN_PASSING, IS_PAGE, Totals
from crawlerlab.store.writer import RunWriter

_REMEDIES = {
    "dns": "Check the spelling, and your connection.",
    "tls": "To crawl it all the same, add -s DOWNLOAD_VERIFY_CERTIFICATES=false.",
    "timeout": "To wait longer, add -s DOWNLOAD_TIMEOUT=120.",
    "refused": "Check that the server is up, and the port.",
    "proxy": "Check the name, and http_proxy, https_proxy and no_proxy.",
    "robots": "If the site is yours, add -a robots=ignore.",
    "redirected_away": "To follow it, add -a follow_away=true.",
    "network": "To allow every address, add -a network=any.",
}

# A page with scripts but no anchors is probably built in the browser.
_SCRIPT_BUILT_PAGE = f"""
    SELECT 1 FROM visit v WHERE {IS_PAGE} AND NOT EXISTS (
        SELECT 1 FROM link JOIN reference r ON r.id = reference_id
        WHERE visit_id = v.id AND kind = 'a' AND internal
    ) AND EXISTS (SELECT 1 FROM script_use WHERE visit_id = v.id) LIMIT 1"""
_VERDICTS = "SELECT verdict, count(*) FROM target_check GROUP BY 1 ORDER BY 2 DESC"


def opening_lines(run: OpenedRun) -> Iterator[str]:
    path = run.writer.path
    if not run.has_work:
        yield f"{path} is already finished: nothing to fetch. To start afresh, -a overwrite=true"
        return
    if run.demo_url:
        yield f"No url or sites given: crawling the built-in demo site at {run.demo_url}"
    if run.resumed:
        yield f"Resuming {path}"


def closing_summary(
    writer: RunWriter, policy: Policy, totals: Totals, harvest_rate: float | None
) -> str:
    unread = "" if writer.manifest["input_hash"] else ", and the rest of the list is still unread"
    rows = {
        "Sites": _tally(totals.outcomes) + unread if policy.sites else "",
        "Pages": f"{totals.visits:,} visited, {totals.visits - totals.succeeded:,} of them failed",
        "States": f"{totals.states:,}, and {totals.duplicates:,} duplicates by {policy.similarity}",
        "Links": f"{totals.links:,} distinct",
        "Scripts": f"{totals.scripts:,} distinct",
        "Harvest": "" if harvest_rate is None else f"{harvest_rate:.1%} of pages are on the topic",
        "Errors": _tally(totals.errors),
        "Skipped": _tally(totals.skipped),
        "Checked": _tally(dict(writer.connection.execute(_VERDICTS))),
        "Outages": _tally(Counter(o["cause"] for o in writer.manifest.get("outages", ()))),
        "Stopped": _why_stopped(writer, policy, totals),
        "Run file": str(writer.path),
    }
    lines = [f"{label:<9} {value}" for label, value in rows.items() if value]
    for number, step in enumerate(_next_steps(writer, policy, totals)):
        lines.append(f"{'' if number else 'Next':<9} {step}")
    return "\n".join(["", *lines])


def no_page_message(writer: RunWriter, policy: Policy) -> str:
    if policy.sites:
        return "No site gave a page. The `sites` view of the run file says why for each."
    site, outcome, detail = writer.connection.execute(
        "SELECT site, outcome, detail FROM site"
    ).fetchone()
    (error,) = writer.connection.execute(
        "SELECT coalesce((SELECT error FROM visit WHERE seq = 1),"
        " (SELECT error FROM robots_answer))"
    ).fetchone()
    cause = error if error in {"network", "proxy"} or outcome == "unreadable" else outcome
    sentences = [
        f"{site} gave no page ({', '.join(filter(None, (outcome, detail)))}).",
        ERRORS[cause] if cause != outcome else OUTCOMES[outcome],
        _REMEDIES.get(cause),
    ]
    return " ".join(filter(None, sentences))


def _why_stopped(writer: RunWriter, policy: Policy, totals: Totals) -> str:
    if not writer.manifest["end"]:
        return "early, with work left"
    if policy.sites:
        return "every site has its outcome"
    (outcome,) = totals.outcomes
    return f"{outcome}: {OUTCOMES[outcome].replace('`', '')}"


def _next_steps(writer: RunWriter, policy: Policy, totals: Totals) -> Iterator[str]:
    path = shlex.quote(str(writer.path))
    if not writer.manifest["end"]:
        yield "Run the same command again to resume."
    if totals.succeeded:
        yield f"crawlerlab report {path} -o report.html"
    if totals.succeeded and policy.audit and writer.manifest["end"]:
        yield f"To list the errors, and fail on them: crawlerlab report {path} --fail-on error"
    if "page_budget" in totals.outcomes and not policy.sites:
        yield f"To go further, add -a out={path} and raise max_pages."
    if (
        FAILED_OUTCOMES & totals.outcomes.keys()
        or writer.connection.execute(FAILED_IN_PASSING).fetchone()
    ):
        yield "To try the failed sites again, add -a retry_failed=true."
    if not policy.render and writer.connection.execute(_SCRIPT_BUILT_PAGE).fetchone():
        yield "Some page has scripts but no links. To see more, try -a render=true -a clicks=true."


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items())
