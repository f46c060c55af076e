"""Runs another crawler against an application, and writes what it did as an ordinary run file."""

import sys
import time
from dataclasses import replace
from pathlib import Path

from crawlerlab.errors import WorkError
from crawlerlab.experiments.cells import Contestant
from crawlerlab.experiments.contestants.meter import RequestMeter, serve
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.templates import fill_command
from crawlerlab.experiments.testbed.instance import Instance, free_port
from crawlerlab.frontier.visits import Candidate, Settled, Source, Visit
from crawlerlab.frontier.vocabulary import failure_outcome
from crawlerlab.inputs.entries import parse_entry
from crawlerlab.policy import make_policy
from crawlerlab.store.format import new_manifest
from crawlerlab.store.site_writer import SiteWriter
from crawlerlab.store.visit_writer import VisitWriter
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.links import Link

IDLE_SECONDS = 300


def run_contestant(
    contestant: Contestant,
    options: dict[str, str],
    instance: Instance,
    run: Path,
    group: ProcessGroup,
) -> None:
    port = free_port()
    home, proxy = (
        f"http://{instance.app.host}:{port}{instance.app.home}",
        f"http://127.0.0.1:{port}",
    )
    policy = make_policy({**options, "url": home, "window": 1})
    manifest = new_manifest(
        "measure", replace(policy, strategy=contestant.name), crawler=contestant.name
    )
    meter = RequestMeter(policy, home, instance.port, instance.cookies)
    (folder := group.scratch / "contestant").mkdir()
    values = {"url": home, "proxy": proxy, "folder": str(folder), "seed": str(policy.seed)}
    values |= {"here": contestant.here, "python": sys.executable}
    values["robots"] = "on" if policy.robots == "obey" else "off"
    # A crawler that heeds these can reach nothing else, since the proxy refuses other hosts.
    variables = {"http_proxy": proxy, "https_proxy": proxy, "all_proxy": proxy, "no_proxy": ""}
    variables |= {name.upper(): value for name, value in variables.items()}

    with serve(port, meter.answer):
        process = group.start(fill_command(contestant.command, values), variables, folder)
        group.wait_until(
            lambda: (
                bool(meter.outcome)
                or process.poll() is not None
                or time.monotonic() > meter.last_request + IDLE_SECONDS
            )
        )
        outcome, status = meter.close(), process.poll()
        process.kill()
    if outcome == "exhausted" and status is None:
        raise WorkError(f"{contestant.name} sent no request for {IDLE_SECONDS} seconds.")
    if not meter.visits or (outcome == "exhausted" and status not in contestant.statuses):
        raise WorkError(
            f"{contestant.name} ended with status {status} after {len(meter.visits)} visits: "
            f"{group.last_log_line()}"
        )
    entry = parse_entry(home)
    with RunWriter(run) as writer:
        writer.create(manifest, [entry])
        site = SiteWriter(writer, 1, entry.site)
        site.begin(home)
        _write_visits(site, meter, outcome, policy.max_seconds)
        writer.finish()


def _write_visits(
    writer: SiteWriter, meter: RequestMeter, outcome: str, max_seconds: float | None
) -> None:
    """Store the visits. A parent is the first page that offered the URL: a server sees no more."""
    skips = dict(meter.skips)
    offers: dict[str, tuple[Link, int | None, int]] = {}
    for seen in meter.visits:
        url, observation = seen.url, seen.observation
        if max_seconds and seen.seconds > max_seconds:
            skips[url] = "time_budget"
            break
        link, parent, depth = offers.get(url, (Link("start", url, url, True), None, 0))
        link = link._replace(action=None if seen.method == "GET" else seen.method)
        candidate = Candidate(url, url, link, depth, Source(seen.seq, parent, None))
        settled = Settled(Visit(seen.seq, candidate), observation, None, {}, observation.is_page)
        VisitWriter(writer, settled, seen.seconds, {}).finish()
        for offered in observation.links:
            offers.setdefault(offered.url or "", (offered, seen.seq, depth + 1))
        skips.pop(url, None)
    if not any(seen.observation.succeeded for seen in meter.visits):
        first = meter.visits[0].observation
        outcome = failure_outcome(first.status, first.error)
    writer.finish(outcome, skips)
