"""Words the warnings that a reader needs before trusting a run's figures."""

from crawlerlab.store.reader import FAILED_IN_PASSING, SUCCEEDED, RunReader
from crawlerlab.web.discovery.following import PARTLY_READ


def not_recorded(run: RunReader) -> tuple[int, int] | None:
    """Count a replay's unrecorded visits and all its visits. Any other run gives None."""
    if "replay_of" not in run.manifest:
        return None
    missing, visits = run.connection.execute(
        "SELECT total(error = 'not_recorded'), count(*) FROM visit"
    ).fetchone()
    return int(missing), visits


def not_recorded_share(run: RunReader) -> float | None:
    counts = not_recorded(run)
    return None if counts is None else counts[0] / max(counts[1], 1)


def unchecked(run: RunReader) -> str:
    """Say which kinds of link the run did not check. The text is empty if it checked all."""
    kinds = {
        "external links (check_external)": run.policy.check_external,
        "the site's own images, styles and media (check_resources)": run.policy.check_resources,
    }
    missing = [kind for kind, checked in kinds.items() if not checked]
    unjudged = "SELECT 1 FROM skip WHERE reason NOT IN ('redirect_target', 'unreachable')"
    if run.connection.execute(unjudged).fetchone():
        missing.append("skipped URLs")
    return f"Not checked: {'; '.join(missing)}." if missing else ""


def doubt_about_orphans(run: RunReader) -> str:
    """Warn, if the policy skipped pages, that they may link to what looks like an orphan."""
    reasons = run.connection.execute(
        "SELECT DISTINCT reason FROM skip WHERE reason IN"
        " ('depth', 'duplicate_parent', 'excluded', 'query', 'sampled', 'similar') ORDER BY 1"
    )
    skipped = ", ".join(reason for (reason,) in reasons)
    return skipped and f"Pages that the policy skipped ({skipped}) may link to some orphans."


def _outages(run: RunReader) -> list[str]:
    """Say how often and for how long the crawl waited for its own side, if it ever did."""
    if not (outages := run.manifest.get("outages")):
        return []
    seconds = sum(outage["seconds"] or 0 for outage in outages)
    causes = ", ".join(dict.fromkeys(outage["cause"] for outage in outages))
    count = "1 outage" if len(outages) == 1 else f"{len(outages):,} outages"
    return [
        f"The crawl paused for {count} on its own side ({causes}), {seconds:,.0f} s in all. "
        "What failed meanwhile was not held against the sites."
    ]


def _passing_failures(run: RunReader) -> list[str]:
    sites, lost = run.connection.execute(
        "SELECT count(*), total(id IN (SELECT site_id FROM robots_revision WHERE status IS NULL))"
        f" FROM site WHERE id IN ({FAILED_IN_PASSING})"
        f" AND EXISTS (SELECT 1 FROM visit WHERE site_id = site.id AND {SUCCEEDED})"
    ).fetchone()
    if not sites:
        return []
    away = f"; {lost:,.0f} went away before the end" if lost else ""
    return [
        f"{sites:,} of the sites that gave pages also had failures that may pass, such as timeouts "
        f"or server errors{away}. retry_failed=true crawls them again."
    ]


def _gaps_in_rendering(run: RunReader) -> list[str]:
    """Count the pages that were cut off or failed an instrument, and what robots.txt closed."""
    query, notes = run.connection.execute, []
    cut, rendered = query("SELECT count(nullif(quiet, 1)), count(quiet) FROM visit").fetchone()
    if cut:
        notes.append(
            f"{cut:,} of {rendered:,} rendered pages were cut off: they were still loading or "
            "changing when the wait ended (pages.quiet is 0), so their record may be incomplete."
        )
    closed, pages = query(
        "SELECT count(*), count(DISTINCT visit_id) FROM subrequest WHERE error = 'robots'"
    ).fetchone()
    if closed:
        notes.append(
            f"robots.txt closed {closed:,} of the requests that pages made, on {pages:,} of "
            f"{rendered:,} rendered pages. What those would have loaded is missing too; "
            "robots=pages loads it."
        )
    (faults,) = query("SELECT count(*) FROM measurement WHERE name = 'instrument_fault'").fetchone()
    if faults:
        notes.append(
            f"An instrument failed on {faults:,} of {rendered:,} rendered pages (the measurement "
            "instrument_fault), so its findings may be too few."
        )
    return notes


def _partly_read(run: RunReader) -> list[str]:
    sql = "SELECT count(*) FROM visit WHERE detail GLOB ?"
    (files,) = run.connection.execute(sql, [f"{PARTLY_READ}*"]).fetchone()
    if not files:
        return []
    return [
        f"{files:,} of the visited files could be searched for URLs only in part, or not at all. "
        "pages.detail says why."
    ]


def caveats(run: RunReader) -> list[str]:
    notes = []
    if not run.finished:
        notes.append(
            "This run has not finished: it is in progress or was interrupted. "
            "The figures cover what it has stored so far."
        )
        if run.manifest.get("text_hash") and not run.manifest["input_hash"]:
            notes.append("It has read only the beginning of its list, so more sites are pending.")
    elif not run.connection.execute(f"SELECT 1 FROM visit WHERE {SUCCEEDED}").fetchone():
        notes.append("No site gave a page, so the figures describe only how the crawl failed.")
    if counts := not_recorded(run):
        missing, visits = counts
        share = 100 * missing / max(visits, 1)
        notes.append(
            f"This run is a replay. {missing:,} of its {visits:,} visits ({share:.3g}%) were not "
            "recorded" + (", and so gave no links or scripts." if missing else ".")
        )
    notes += [*_outages(run), *_passing_failures(run)]
    if run.policy.render:
        notes += _gaps_in_rendering(run)
    if run.policy.discover:
        notes += _partly_read(run)
    if run.policy.recheck:
        notes.append("This run checked only an earlier run's failures, so it shows no new ones.")
    if "redacted" in run.manifest:
        notes.append("This run is redacted: its URLs are keyed hashes, and its text is removed.")
    return notes
