"""Decides whether a run's issues fail a build, and lists them briefly for its log."""

import fnmatch
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from crawlerlab.analysis.audit import summarize_unchecked
from crawlerlab.analysis.caveats import caveats
from crawlerlab.analysis.issue_changes import Issue, RunIssues
from crawlerlab.analysis.issues import KINDS, SEVERITIES
from crawlerlab.errors import InputError, suggest
from crawlerlab.frontier.vocabulary import CRAWLED_OUTCOMES
from crawlerlab.inputs.textfiles import read_lines
from crawlerlab.reports.wording import counted, printable, shortened
from crawlerlab.store.reader import RunReader, read_totals

FAILED = 3
"""The exit status of `report --fail-on` when it finds such an issue."""

_MOST_LINES = 30
_REST = "For all: export RUN -o issues.csv --table issues"
_KEEP = "surrogateescape"
_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*|$)|^#.*")
_ADDRESS = re.compile(r"[/*]|[\w+.-]+:")


@dataclass
class Acceptance:
    """One line of a file of accepted failures: a kind, a page or target, or all three."""

    line: int
    kind: str | None
    patterns: list[str]
    is_used: bool = False

    def covers(self, kind: str, page: str, detail: str) -> bool:
        if self.kind not in {None, kind}:
            return False
        targets = (detail, detail.partition(" → ")[0], detail.partition("#")[0])
        if len(self.patterns) == 2:
            return _fits(self.patterns[0], page) and _fits(self.patterns[1], *targets)
        return not self.patterns or _fits(self.patterns[0], page, *targets)


def _fits(pattern: str, *texts: str) -> bool:
    """Match with `*` as the only wildcard, since URLs hold `?` and brackets."""
    escaped = re.sub(r"[?\[]", r"[\g<0>]", _readable(pattern))
    return any(fnmatch.fnmatchcase(_readable(text), escaped) for text in texts)


def _readable(url: str) -> str:
    """Decode what a browser's address bar shows decoded, since people copy from there."""
    return re.sub(r"(?i)(?:%[89a-f][0-9a-f]|%20)+", lambda m: unquote(m[0], errors=_KEEP), url)


def read_accepted(path: Path) -> list[Acceptance]:
    accepted = []
    for number, line in enumerate(read_lines(path, "file of accepted failures"), start=1):
        if not (words := _COMMENT.sub("", line.strip()).split()):
            continue
        kind = None if _ADDRESS.match(words[0]) else words.pop(0).lower()
        if kind and kind not in KINDS:
            raise InputError(
                f"{path}, line {number}: {kind!r} is no kind of issue, and no address that begins "
                f"with / or https://. {suggest(kind, KINDS)}"
            )
        accepted.append(Acceptance(number, kind, " ".join(words).split(" ", 1) if words else []))
    return accepted


def _names(fail_on: str) -> list[str]:
    return re.findall(r"[^,\s]+", fail_on.lower())


def failing_kinds(names: str) -> set[str]:
    """Return the kinds that `--fail-on` names. A severity stands for the graver ones too."""
    kinds: set[str] = set()
    for name in _names(names) or [""]:
        if name not in KINDS and name not in SEVERITIES:
            known = [*SEVERITIES, *KINDS]
            hint = suggest(name, known, "docs/inventory.md for the severities and kinds of issue")
            raise InputError(f"Bad value {name!r} for --fail-on. {hint}")
        graver = SEVERITIES[: SEVERITIES.index(name) + 1] if name in SEVERITIES else ()
        kinds |= {kind for kind, found in KINDS.items() if kind == name or found.severity in graver}
    return kinds


def judge(path: Path, fail_on: str, baseline: Path | None, accept: Path | None) -> tuple[str, bool]:
    """Return the text for the terminal, and whether the run fails."""
    kinds, accepted = failing_kinds(fail_on), read_accepted(accept) if accept else []
    with ExitStack() as stack:
        run = RunIssues(stack.enter_context(RunReader(path)))
        known = RunIssues(stack.enter_context(RunReader(baseline))).issues if baseline else {}
        if baseline and baseline.samefile(path):
            raise InputError(
                f"{path} is its own baseline, so no issue could fail. Keep the earlier run under "
                "another name, and give that to --baseline."
            )
        for acceptance in accepted:
            acceptance.patterns = list(map(run.relative, acceptance.patterns))
        failing, passed = [], Counter[str]()
        for key, issue in run.issues.items():
            page, detail = key[1], run.relative(issue["detail"])
            covering = [each for each in accepted if each.covers(key[0], page, detail)]
            for acceptance in covering:
                acceptance.is_used = True
            if key[0] in kinds and (covering or key in known):
                passed["accepted" if covering else "in the baseline"] += 1
            elif key[0] in kinds:
                failing.append(issue | {"url": page, "detail": detail})
        if not failing:
            _check_that_it_can_pass(run, kinds, set(_names(fail_on)))
        notes = [f"{number:,} {why}." for why, number in passed.items()]
        notes += _notes(run, accept, accepted)
    verdict = f"Failed: {counted(len(failing), 'issue')}" if failing else "Passed: no issue"
    return "\n".join(
        [*issue_lines(failing, _REST), f"{verdict} under --fail-on {fail_on}.", *notes]
    ), bool(failing)


def _check_that_it_can_pass(findings: RunIssues, kinds: set[str], named: set[str]) -> None:
    """Refuse to pass a run that has not looked."""
    run = findings.run
    if not run.finished:
        raise InputError(f"{run.path} has not finished, so it cannot pass. Resume the crawl first.")
    if not (totals := read_totals(run.connection)).states:
        raise InputError(f"{run.path} holds no page, so it cannot pass. Repair the crawl first.")
    if failed := _outcomes(totals.outcomes, {*CRAWLED_OUTCOMES, "opted_out"}):
        raise InputError(
            f"{run.path} has sites that were not crawled ({failed}), so it cannot pass. "
            "Crawl again with retry_failed=true, or take them off the list."
        )
    if unjudged := sorted((kinds & findings.unjudged_kinds) | (named & findings.kinds_left_out)):
        raise InputError(
            f"{run.path} cannot judge {', '.join(unjudged)}, so it cannot pass. Crawl again with "
            "the inventory spider, or name other kinds after --fail-on."
        )


def _outcomes(outcomes: Mapping[str, int], but: set[str]) -> str:
    return ", ".join(f"{n:,} {name}" for name, n in outcomes.items() if name not in but)


def _notes(findings: RunIssues, path: Path | None, accepted: list[Acceptance]) -> list[str]:
    """Say where an issue could have gone unseen, and which accepted failures are gone."""
    run, left = findings.run, summarize_unchecked(findings.tables)
    notes = caveats(run)
    if unclear := [url for url, row in findings.faults.items() if row["verdict"] == "unverified"]:
        notes.append(f"No clear answer: {_targets(len(unclear), unclear[0])}")
    for row in left["unchecked_targets"]:
        if row["reason"] not in {"other_scheme", "not_requested"}:
            targets = _targets(row["targets"], findings.relative(row["example"]))
            notes.append(f"Not checked: {targets}. {row['meaning']}")
    notes += (f"Not judged: {n:,}. {what}." for what, n in left["unjudged"].items())
    if cut := _outcomes(read_totals(run.connection).outcomes, {"exhausted"}):
        notes.append(f"Not every site was crawled to its end: {cut}.")
    if unused := ", ".join(str(each.line) for each in accepted if not each.is_used):
        notes.append(f"These lines of {path} match no issue now: {unused}.")
    return notes


def _targets(number: int, example: str) -> str:
    return f"{counted(number, 'target')}, such as {printable(shortened(example, 300))}"


def issue_lines(failing: list[Issue], where_the_rest_is: str) -> list[str]:
    """List the first issues, each in a form that can be pasted into a file of accepted ones."""
    lines = []
    for issue in failing[:_MOST_LINES]:
        words = (issue["issue"], shortened(issue["url"], 300), shortened(issue["detail"], 300))
        answer = f"  # {issue['answer']}" if issue["answer"] else ""
        lines.append(printable("  ".join(filter(None, words)) + answer))
    if rest := failing[_MOST_LINES:]:
        lines.append(f"… and {len(rest):,} more. {where_the_rest_is}")
    return lines
