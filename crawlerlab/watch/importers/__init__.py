"""Adds the jobs of urlwatch or changedetection.io to a watch list, and says what carried over."""

import re
import zipfile
from collections import Counter
from pathlib import Path

from crawlerlab.errors import InputError
from crawlerlab.inputs import values
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.inputs.userinfo import hide_userinfo
from crawlerlab.watch.editing import ListEditor, one_line
from crawlerlab.watch.importers.changedetection import INDEXES, backup_files, read_changedetection
from crawlerlab.watch.importers.jobs import ImportedJob
from crawlerlab.watch.importers.urlwatch import read_urlwatch
from crawlerlab.watch.options import Watch
from crawlerlab.watch.watchlist import load, read_watch


def import_watches(source: Path, target: Path) -> list[str]:
    """Add the jobs of `source` to a list and return a report. A repeated import adds nothing."""
    jobs, notify = _read(source)
    if not jobs:
        raise InputError(
            f"{source} holds no jobs. Give urlwatch's urls.yaml or a changedetection.io backup."
        )
    editor = ListEditor(target)
    existing = editor.original.watches
    present = {_identity(watch) for watch in existing} | {
        (w.url, w.name) for w in existing if w.name
    }
    names = {watch.name for watch in existing}
    if notify and not target.exists():
        editor.set_default("notify", notify)
        notify = []
    report, added = [], 0
    for number, job in enumerate(jobs, 1):
        watch = _check(job)
        is_present = watch and not present.isdisjoint({_identity(watch), (watch.url, watch.name)})
        remarks = "; ".join(
            dict.fromkeys([job.refusal] if job.refusal else job.differences + job.notes)
        )
        line = f"{job.verdict:<12} {_label(job, number)}{': ' if remarks else ''}{remarks}"
        line = one_line(line)
        report.append(f"{line} (already in the list)" if is_present else line)
        if is_present or (job.refusal and existing):
            continue
        editor.start_paragraph()
        if remarks:
            editor.comment(" ".join(line.split()))
        if not job.refusal:
            if "name" in job.keys and (name := values.line(job.keys["name"])):
                job.keys["name"] = _claim(name, names)
            if notify:
                job.keys.setdefault("notify", notify)
            editor.add(job.keys)
            added += 1
    editor.save()
    verdicts = Counter(job.verdict for job in jobs)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    report += ["", f"{counts}. Added {added} to {target}."]
    if not load(target).channels:
        report.append('Nobody is told of changes yet. Add notify = ["APPRISE-URL"] at its top.')
    return report


def _read(source: Path) -> tuple[list[ImportedJob], list[str]]:
    if source.name in INDEXES and source.with_name(INDEXES[0]).is_file():
        source = source.parent  # the watches lie beside it, and an older index is stale
    if (source.is_dir() or zipfile.is_zipfile(source)) and (files := backup_files(source)):
        return read_changedetection(files)
    text = read_text(source, "list to import")
    if source.suffix.lower() == ".json" or re.match(r'\s*\{\s*"', text):
        return read_changedetection({str(source): text})
    return read_urlwatch(text, source), []


def _check(job: ImportedJob) -> Watch | None:
    """Return a job's watch. Keys that do not fit together make it unsupported."""
    try:
        return None if job.refusal else read_watch(job.keys, "as a watch", {})
    except InputError as error:
        job.refusal = str(error)
        return None


def _identity(watch: Watch) -> tuple[str, ...]:
    return watch.url, watch.selection, watch.body, str(watch.filters)


def _label(job: ImportedJob, number: int) -> str:
    url = hide_userinfo(job.keys.get("url", ""))
    return str(job.keys.get("name") or url or f"job {number}")


def _claim(name: str, taken: set[str]) -> str:
    unique, copy = name, 1
    while unique in taken:
        copy += 1
        unique = f"{name} ({copy})"
    taken.add(unique)
    return unique
