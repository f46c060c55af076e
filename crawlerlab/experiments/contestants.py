"""Reads the `[[contestant]]` tables, runs such a crawler, and stores its visits as a run file."""

import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

from crawlerlab.errors import WorkError, suggest
from crawlerlab.experiments.cells import Contestant
from crawlerlab.experiments.meter import RequestMeter, serve
from crawlerlab.experiments.processes import ProcessGroup
from crawlerlab.experiments.templates import check_placeholders, fill_command, read_command
from crawlerlab.experiments.testbed.instance import Instance, free_port
from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.frontier.visits import Candidate, Settled, Source, Visit
from crawlerlab.frontier.vocabulary import failure_outcome
from crawlerlab.inputs.entries import parse_entry
from crawlerlab.inputs.toml import Table
from crawlerlab.policy import make_policy
from crawlerlab.store.format import new_manifest
from crawlerlab.store.site_writer import SiteWriter
from crawlerlab.store.visit_writer import VisitWriter
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.links import Link

IDLE_SECONDS = 300
PLACEHOLDERS = ("url", "proxy", "folder", "seed", "robots", "here", "python")

_WGET = """
    wget --no-config --recursive --level=inf --follow-tags=a,area,frame,iframe --tries=1
    --execute=robots={robots} --no-directories --delete-after --no-hsts --no-verbose {url}
"""
# Without --dns-endpoint, Wapiti looks up a name of its makers at start.
_WAPITI = """
    wapiti --url {url} --proxy {proxy} --scope domain --module= --no-bugreport --tasks 1
    --timeout 60 --store-session {folder} --store-config {folder} --format json --output report.json
    --dns-endpoint 127.0.0.1
"""
# wget ends with 6 or 8 when some page was closed to it or answered with an error.
_BUILT_IN = {
    "wget": Contestant("wget", tuple(_WGET.split()), (0, 6, 8)),
    "wapiti": Contestant("wapiti", tuple(_WAPITI.split())),
}
_INSTALL = {"wget": "apt-get install wget", "wapiti": "pipx install wapiti3"}


def read_contestants(experiment: Table, *, check_programs: bool) -> list[Contestant]:
    contestants: dict[str, Contestant] = {}
    for table in experiment.tables("contestant"):
        contestant = _read(table)
        if contestant.name in contestants or contestant.name in STRATEGIES:
            raise table.mistake("name", f"{contestant.name!r} is taken. Choose another.")
        program = contestant.command[0].replace("{here}", contestant.here)
        if check_programs and program != "{python}" and not shutil.which(program):
            remedy = _INSTALL.get(contestant.name)
            remedy = f"Run `{remedy}`, or give `program`." if remedy else "Install it."
            raise table.mistake("", f"the program {program} is missing. {remedy}")
        contestants[contestant.name] = contestant
    return list(contestants.values())


def _read(table: Table) -> Contestant:
    table.allow(("name", "command", "program", "statuses"))
    name = table.name()
    if "command" in table.values:
        contestant = Contestant(name, read_command(table, "command", PLACEHOLDERS))
        if not any("{url}" in word for word in contestant.command):
            raise table.mistake("command", "must hold {url}, the page to start from.")
    elif name in _BUILT_IN:
        contestant = _BUILT_IN[name]
    else:
        raise table.mistake(
            "name", f"no ready command. {suggest(name, _BUILT_IN)} Or give `command`."
        )
    statuses = table.get("statuses", list, list(contestant.statuses))
    if not statuses or not all(type(status) is int for status in statuses):
        raise table.mistake("statuses", "must list the exit statuses that mean success, as in [0].")
    program = table.get("program", str, contestant.command[0])
    check_placeholders(table, "program", program, ("here", "python"))
    program = str(table.path(program)) if "/" in program and "{here}" not in program else program
    command = (program, *contestant.command[1:])
    return replace(contestant, command=command, statuses=tuple(statuses), here=str(table.path(".")))


def run_contestant(
    contestant: Contestant,
    options: dict[str, str],
    instance: Instance,
    run: Path,
    group: ProcessGroup,
) -> None:
    port = free_port()
    home = f"http://{instance.app.host}:{port}{instance.app.home}"
    proxy = f"http://127.0.0.1:{port}"
    policy = make_policy({**options, "url": home, "window": 1})
    named = replace(policy, strategy=contestant.name)
    manifest = new_manifest("measure", named, crawler=contestant.name)
    meter = RequestMeter(policy, home, instance.port, instance.cookies)
    (folder := group.scratch / "contestant").mkdir()
    values = {"url": home, "proxy": proxy, "folder": str(folder), "seed": str(policy.seed)}
    values |= {"here": contestant.here, "python": sys.executable}
    values["robots"] = "on" if policy.robots != "ignore" else "off"
    # A crawler that heeds these can reach nothing else, since the proxy refuses other hosts.
    variables = {"http_proxy": proxy, "https_proxy": proxy, "all_proxy": proxy, "no_proxy": ""}
    variables |= {name.upper(): value for name, value in variables.items()}

    def idle() -> bool:
        return time.monotonic() > meter.last_request + IDLE_SECONDS

    with serve(port, meter.answer):
        process = group.start(fill_command(contestant.command, values), variables, folder)
        group.wait_until(lambda: bool(meter.outcome) or process.poll() is not None or idle())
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
