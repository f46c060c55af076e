"""Words a run's manifest and results as a methods statement that can be pasted into a paper."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from crawlerlab.analysis.caveats import caveats
from crawlerlab.analysis.tables import RunTables
from crawlerlab.inputs.options import as_text
from crawlerlab.reports.command import without_password
from crawlerlab.reports.policy_prose import policy_statement
from crawlerlab.reports.wording import counted, listed, number, percent
from crawlerlab.store.reader import RunReader, Totals, read_totals
from crawlerlab.web.addresses import is_loopback_host
from crawlerlab.web.urls import host_of

OUTCOME_PHRASES = {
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

_BANNER_PHRASES = {
    "answered": "took the answer",
    "no_banner": "showed no banner that we recognised",
    "no_button": "offered no way that we found to give the answer",
    "failed": "did not take the answer that we tried to give",
}
_ANSWER_METHODS = {"rules": "by autoconsent's rules", "words": "by the words on their buttons"}

_RESUMED = {
    "versions": "software versions",
    "pace": "pace",
    "user_agent": "User-Agent",
    "settings": "Scrapy settings",
}


def _outcomes(outcomes: Mapping[str, int]) -> str:
    """State each outcome with its name in the run file, so that a reader can look it up."""
    told = {
        f"{OUTCOME_PHRASES.get(name, 'ended')} ({name})": count for name, count in outcomes.items()
    }
    sites = sum(outcomes.values())
    if sites <= 1:
        return f"The site {next(iter(told))}." if sites else "The run holds no site."
    return f"Of {number(sites)} sites, {listed(f'{number(n)} {w}' for w, n in told.items())}."


def _visits(run: RunReader, totals: Totals) -> list[str]:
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


def _banners(run: RunReader) -> list[str]:
    """State what became of the banners, since only the answered ones count as before and after."""
    if run.policy.consent == "none":
        return []
    RunTables(run).prepare("_banner")
    query = run.connection.execute
    if not (results := dict(query("SELECT result, count(*) FROM _banner GROUP BY 1"))):
        return []
    told = listed(
        f"{number(results[name])} {words} ({name})"
        for name, words in _BANNER_PHRASES.items()
        if name in results
    )
    sites = counted(sum(results.values()), "site")
    sentences = [f"Of {sites} where we looked for a consent banner, {told}."]
    used = dict(query("SELECT method, count(*) FROM _banner WHERE result = 'answered' GROUP BY 1"))
    if how := [f"{number(used[k])} {words}" for k, words in _ANSWER_METHODS.items() if k in used]:
        sentences.append(f"Of the banners, we answered {listed(how)}.")
    return sentences


def _checks(run: RunReader) -> list[str]:
    checked, broken, unverified = run.connection.execute(
        "SELECT count(*), total(verdict = 'broken'), total(verdict = 'unverified') FROM checks"
    ).fetchone()
    if not checked:
        was_asked = run.policy.check_external or run.policy.check_resources
        return ["No target was checked."] if was_asked else []
    return [
        f"Checks of {counted(checked, 'target')} found {number(broken)} broken, and could not "
        f"verify {number(unverified)}."
    ]


def methods_statement(run: RunReader) -> str:
    """Return the statement as plain paragraphs, with a blank line between them."""
    totals = read_totals(run.connection)
    results = [_outcomes(totals.outcomes), *_visits(run, totals), *_banners(run), *_checks(run)]
    paragraphs = [
        [_opening(run), *_selection(run), *_provenance(run)],
        [_method(run), *_conduct(run)],
        [*results, *caveats(run), _versions(run)],
    ]
    return "\n\n".join(" ".join(sentences) for sentences in paragraphs)


def subject_of(run: RunReader) -> str:
    """Say in a few words what was crawled."""
    (sites, first) = run.connection.execute("SELECT count(*), min(site) FROM site").fetchone()
    if run.manifest.get("demo"):
        return (
            counted(sites, "built-in demo site") if run.policy.sites else "the built-in demo site"
        )
    if "redacted" in run.manifest:
        return counted(sites, "unnamed site")
    if run.policy.folder:
        return f"the built files in {PurePath(run.policy.folder).name or 'a folder'}"
    if sites == 1 and not run.policy.sites:
        return without_password(first)
    source = f" from {PurePath(run.policy.sites).name}" if run.policy.sites else ""
    return counted(sites, "site") + source


def _opening(run: RunReader) -> str:
    manifest = run.manifest
    crawl = manifest.get("replay_of") or manifest
    tool = manifest.get("crawler") or f"crawlerlab {manifest['versions']['crawlerlab']}"
    return f"We crawled {subject_of(run)} with {tool} {period(crawl['start'], crawl['end'])}."


def period(start: str, end: str | None) -> str:
    day, time = start[:10], start[11:16]
    if end is None:
        return f"starting on {day} at {time} UTC"
    if end[:10] != day:
        return f"from {day} {time} to {end[:10]} {end[11:16]} UTC"
    hours = f"at {time}" if end[11:16] == time else f"from {time} to {end[11:16]}"
    return f"on {day} {hours} UTC"


def _selection(run: RunReader) -> list[str]:
    policy, sentences = run.policy, []
    steps = {
        f"kept the first {number(policy.top)} ranks": policy.top,
        f"drew a stratified sample ({policy.strata})": policy.strata,
        f"took part {policy.shard}": policy.shard,
    }
    if any(steps.values()):
        sentences.append(f"Of the list, we {listed(k for k, on in steps.items() if on)}.")
    if policy.starts:
        sentences.append(f"Further start URLs came from {PurePath(policy.starts).name}.")
    if (policy.sites or policy.starts) and run.manifest.get("input_hash"):
        sentences.append(f"The input's entries, as read, hash to {run.manifest['input_hash']}.")
    return sentences


def _provenance(run: RunReader) -> list[str]:
    manifest, sentences = run.manifest, []
    if shards := manifest.get("shards"):
        sentences.append(f"The run was merged from {counted(len(shards), 'shard')}.")
    if resumes := manifest.get("resumes"):
        times = {1: "once", 2: "twice"}.get(resumes) or counted(resumes, "time")
        sentences.append(f"The crawl was resumed {times}.")
    for resume in manifest.get("resumed_at", ()):
        if changes := _changes(resume):
            sentences.append(f"On resuming on {resume['at'][:10]}, we {listed(changes)}.")
    if "replay_of" in manifest:
        sentences.append(
            f"On {manifest['start'][:10]} we replayed the recorded answers, without any request, "
            "under the following policy."
        )
    return sentences


def _changes(resume: Mapping[str, Any]) -> list[str]:
    changes = [
        f"raised {name} from {as_text(old)} to {as_text(new)}"
        for name, (old, new) in resume.get("extended", {}).items()
    ]
    if retried := resume.get("retried_sites"):
        changes.append(f"tried {counted(retried, 'failed site')} again")
    return changes + [f"changed the {words}" for key, words in _RESUMED.items() if key in resume]


def _method(run: RunReader) -> str:
    if crawler := run.manifest.get("crawler"):
        return (
            f"{crawler} chose its own links and their order, and a proxy recorded the answers "
            f"(robots {run.policy.robots}, max_pages {as_text(run.policy.max_pages)}, "
            f"max_seconds {as_text(run.policy.max_seconds)})."
        )
    return policy_statement(run.policy)


def _conduct(run: RunReader) -> list[str]:
    manifest, sentences = run.manifest, []
    waits = (manifest.get("browser") or {}).get("waits", {})
    if seconds := waits.get("requests_seconds"):
        sentences.append(f"A page's open requests were given up to {as_text(seconds)} s.")
    for files in manifest.get("lists", {}).values():
        sentences += [f"The SHA-256 of {each['file']} was {each['sha256']}." for each in files]
    if pace := manifest.get("pace"):
        sentences.append(_waits(pace, _on_loopback(run)))
    if limits := manifest.get("limits"):
        sentences.append(
            f"We followed up to {limits['max_redirects']} redirects per visit, and read bodies of "
            f"up to {number(limits['max_body_bytes'] / 2**20)} MiB."
        )
    if agent := manifest.get("user_agent"):
        sentences.append(f"The User-Agent was “{agent}”.")
    if settings := manifest.get("settings"):
        sentences.append(f"We set {listed(f'{name}={text}' for name, text in settings.items())}.")
    if credentials := manifest.get("credentials"):
        sentences.append(f"The crawl was authenticated ({listed(credentials)}).")
    return sentences


def _on_loopback(run: RunReader) -> set[bool]:
    if "redacted" in run.manifest:
        return {run.policy.network == "local"}
    urls = run.connection.execute("SELECT url FROM site WHERE url IS NOT NULL")
    return {is_loopback_host(host_of(url)) for (url,) in urls}


def _waits(pace: Mapping[str, Any], on_loopback: set[bool]) -> str:
    paces = []
    for local in sorted(on_loopback or {False}):
        each = pace["loopback_site" if local else "site"]
        delay = f"{as_text(each['delay_seconds'])} s" if each["delay_seconds"] else "no wait"
        if each["delay_seconds"] and each.get("jitter"):
            delay += f" (±{percent(each['jitter'])})"
        paces.append(
            f"at most {counted(each['connections'], 'connection')} per "
            f"{'loopback ' * local}site with {delay} between requests"
        )
    certificates = "" if pace["verify_tls"] else " Certificates were not verified."
    return (
        f"We used {', '.join(paces)}, a timeout of {as_text(pace['timeout_seconds'])} s and up to "
        f"{counted(pace['retries'], 'retry', 'retries')}, and "
        f"{'kept' if pace['cookies'] else 'refused'} cookies.{certificates}"
    )


def _versions(run: RunReader) -> str:
    versions = dict(run.manifest["versions"])
    if version := (run.manifest.get("browser") or {}).get("version"):
        versions["chromium"] = version
    return f"Software: {listed(f'{name} {version}' for name, version in versions.items())}."
