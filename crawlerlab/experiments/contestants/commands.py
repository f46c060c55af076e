"""Reads the `[[contestant]]` tables, and holds the ready commands for wget and Wapiti."""

import shutil
from dataclasses import replace

from crawlerlab.errors import suggest
from crawlerlab.experiments.cells import Contestant
from crawlerlab.experiments.templates import check_placeholders, read_command
from crawlerlab.frontier.strategies import STRATEGIES
from crawlerlab.inputs.toml import Table

PLACEHOLDERS = ("url", "proxy", "folder", "seed", "robots", "here", "python")

_WGET = """
    wget --no-config --recursive --level=inf --follow-tags=a,area,frame,iframe --tries=1
    --execute=robots={robots} --no-directories --delete-after --no-hsts --no-verbose {url}
"""
_WAPITI = """
    wapiti --url {url} --proxy {proxy} --scope domain --module= --no-bugreport --tasks 1
    --timeout 60 --store-session {folder} --store-config {folder} --format json --output report.json
"""
# wget ends with 6 or 8 when some page was closed to it or answered with an error.
_READY = {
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
    elif name in _READY:
        contestant = _READY[name]
    else:
        raise table.mistake("name", f"no ready command. {suggest(name, _READY)} Or give `command`.")
    statuses = table.get("statuses", list, list(contestant.statuses))
    if not statuses or not all(type(status) is int for status in statuses):
        raise table.mistake("statuses", "must list the exit statuses that mean success, as in [0].")
    program = table.get("program", str, contestant.command[0])
    check_placeholders(table, "program", program, ("here", "python"))
    program = str(table.path(program)) if "/" in program and "{here}" not in program else program
    command = (program, *contestant.command[1:])
    return replace(contestant, command=command, statuses=tuple(statuses), here=str(table.path(".")))
