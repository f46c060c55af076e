"""Reads a changedetection.io backup: the zip, its unpacked folder, or url-watches.json alone."""

import json
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.inputs.textfiles import MAX_FILE_BYTES, read_text
from crawlerlab.watch.importers.jobs import ImportedJob, scalar, table, texts
from crawlerlab.watch.times import DAY, HOUR, MINUTE, WEEK, write_duration

_INDEXES = ("url-watches.json", "changedetection.json")
_UNITS = {"weeks": WEEK, "days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1}
_WITHOUT_EQUIVALENT = (
    *("text_should_not_be_present", "extract_text", "check_unique_lines", "conditions", "proxy"),
    *("webdriver_js_execute_code", "remove_duplicate_lines", "ignore_status_codes"),
    *("notification_title", "notification_body"),
)


def backup_files(path: Path) -> dict[str, str | bytes]:
    """Read the JSON files that describe watches from a zip or a folder, but no snapshots."""
    if path.is_dir():
        found = [*(path / name for name in _INDEXES), *sorted(path.glob("*/watch.json"))]
        return {str(file): read_text(file, "backup file") for file in found if file.is_file()}
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if PurePosixPath(member.filename).name in (*_INDEXES, "watch.json")
            ]
            if sum(member.file_size for member in members) > MAX_FILE_BYTES:
                raise InputError(f"{path} holds more than {MAX_FILE_BYTES // 2**20} MiB of JSON.")
            return {member.filename: archive.read(member) for member in members}
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is a damaged or encrypted zip. Download it again.") from error


def read_changedetection(files: dict[str, str | bytes]) -> tuple[list[ImportedJob], list[str]]:
    """Return the jobs, and the notification URLs for those that name none."""
    settings: dict[str, Any] = {}
    sources: dict[str, Any] = {}
    for name in sorted(files, key=lambda name: Path(name).name == "watch.json"):
        try:
            content = table(json.loads(files[name]))
        except (ValueError, RecursionError) as error:
            if Path(name).name != "watch.json":
                raise InputError(f"{name} is not valid JSON: {error}.") from error
            content = {}
        if Path(name).name == "watch.json" or "url" in content:
            sources[Path(name).parent.name] = content
        else:
            settings |= table(content.get("settings"))
            sources |= table(content.get("watching"))
    general = ImportedJob()
    _notify(general, table(settings.get("application")))
    jobs = [_convert(table(source), settings) for source in sources.values()]
    for job in jobs:
        job.differences += general.differences if "notify" not in job.keys else []
    return jobs, general.keys.get("notify", [])


def _convert(source: dict[str, Any], settings: dict[str, Any]) -> ImportedJob:
    application, job = table(settings.get("application")), ImportedJob()
    job.set("name", scalar(source.get("title")) or None)
    url = scalar(source.get("url"))
    job.set("url", url.removeprefix("source:"))
    if url.startswith("source:"):
        job.compare_markup()
    if "{{" in url or "{%" in url:
        job.refusal = "its URL is a template"
    job.set("paused", bool(source.get("paused")) or None)
    job.take_request(source, "body")
    backend = scalar(source.get("fetch_backend"))
    backend = scalar(application.get("fetch_backend")) if backend in ("", "system") else backend
    job.set("render", backend not in ("", "html_requests") or None)
    own = not source.get("time_between_check_use_default") and _interval(job, source)
    job.set("every", own or _interval(job, table(settings.get("requests"))))
    groups = [table(table(application.get("tags")).get(tag)) for tag in texts(source.get("tags"))]
    _filters(job, [source, *groups], application)
    if source.get("notification_muted"):
        job.set("notify", [])
    else:
        _notify(job, next((s for s in (source, *groups) if s.get("notification_urls")), {}))
    job.differences += [
        f"{key} has no equivalent" for key in _WITHOUT_EQUIVALENT if source.get(key)
    ]
    _note_behaviour(job, source)
    return job


def _note_behaviour(job: ImportedJob, source: dict[str, Any]) -> None:
    steps = source.get("browser_steps")
    idle = ("", "Choose one", "Goto site")
    steps = steps if isinstance(steps, list) else []
    if any(scalar(table(step).get("operation")) not in idle for step in steps):
        job.refusal = "it needs browser steps"
    if source.get("processor") not in (None, "", "text_json_diff"):
        job.differences.append("its processor has no equivalent, so the text is watched")
    if any(source.get(f"filter_text_{how}") is False for how in ("added", "removed", "replaced")):
        job.differences.append("added, removed and replaced lines all count")
    if table(source.get("time_schedule_limit")).get("enabled"):
        job.differences.append("it is checked at any time of day")


def _filters(job: ImportedJob, sources: list[dict[str, Any]], application: dict[str, Any]) -> None:
    def gather(key: str) -> list[str]:
        values = [*(source.get(key) for source in sources), application.get(f"global_{key}")]
        return [text for value in values for text in texts(value)]

    for selector in gather("include_filters") or gather("css_filter"):
        if selector.startswith(("jq:", "jqraw:")):
            job.select_jq(selector.partition(":")[2])
        else:
            job.append("select", re.sub("^xpath1:", "xpath:", selector))
    for selector in gather("subtractive_selectors"):
        job.append("remove", re.sub("^xpath1:", "xpath:", selector))
    for text in gather("ignore_text"):
        literal = f"(?i){re.escape(text)}".replace("\\ ", " ")
        job.append("ignore_lines", _as_pattern(text) or literal)
    for text in gather("trigger_text"):
        pattern = _as_pattern(text)
        job.append("triggers", f"/{pattern}/" if pattern else text)
    if "triggers" in job.keys:
        job.differences.append("a trigger must be in a line that changed, not just on the page")
    job.set("ignore_order", bool(sources[0].get("sort_text_alphabetically")) or None)


def _as_pattern(text: str) -> str | None:
    """Read `/…/flags` as a regular expression, which without flags ignores case."""
    match = re.fullmatch(r"/(.+)/([imsx]*)", text)
    return f"(?{match[2] or 'i'}){match[1]}" if match else None


def _interval(job: ImportedJob, source: dict[str, Any]) -> str | None:
    seconds = 0.0
    for unit, size in _UNITS.items():
        count = scalar(table(source.get("time_between_check")).get(unit))
        if re.fullmatch(r"\d{1,9}(\.\d+)?", count):
            seconds += float(count) * size
        elif count:
            job.differences.append(f"left out: the {unit} of time_between_check are no number")
    return write_duration(round(seconds)) if seconds else None


def _notify(job: ImportedJob, source: dict[str, Any]) -> None:
    for url in texts(source.get("notification_urls")):
        if url.startswith(("post://", "posts://")):
            url = url.replace("post", "json", 1)
            job.differences.append("a post:// channel now gets Apprise's JSON payload")
        job.append("notify", url)
