"""Reads a changedetection.io backup: the zip, its unpacked folder, or url-watches.json alone."""

import json
import re
import zipfile
import zlib
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.inputs.textfiles import MAX_FILE_BYTES, read_text
from crawlerlab.watch.importers.jobs import ImportedJob, scalar, table, texts
from crawlerlab.watch.times import DAY, HOUR, MINUTE, WEEK, write_duration

INDEXES = ("changedetection.json", "url-watches.json")
"""The first has replaced the second, of which an upgrade leaves a stale copy."""
_PARTS = ("watch.json", "tag.json")
_UNITS = {"weeks": WEEK, "days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1}

_MERGED = set(
    "include_filters subtractive_selectors ignore_text trigger_text extract_lines_containing"
    " notification_urls notification_muted title".split()
)
"""These are carried over, from a watch and from its tags alike."""
_CARRIED = _MERGED | set(
    "url paused method body headers fetch_backend time_between_check time_between_check_use_default"
    " tags tag css_filter sort_text_alphabetically trim_text_whitespace browser_steps processor"
    " filter_text_added filter_text_removed filter_text_replaced time_schedule_limit".split()
)
_BOOKKEEPING = re.compile(
    r"last_.*|.*_count|previous_md5.*|uuid|date_created|fetch_time|content[-_]type|page_title"
    r"|consecutive_filter_failures|browser_steps_last_error_step|has_ldjson_price_data|history"
    r"|remote_server_reply|llm_evaluation_cache|newest_history_key|viewed|restock|_.*"
)
"""These keys hold what the tool has seen, and no choice of the user's."""
_UNTOUCHED = {
    **dict.fromkeys(("follow_price_changes", "in_stock_only", "llm_backend_profile"), True),
    "filter_failure_notification_send": True,
    "conditions_match_logic": "ALL",
    "llm_change_summary_mode": "replace",
    "notification_format": "System default",
    "track_ldjson_price_data": "rejected",
}
"""A key with this value, like an empty one, asks for nothing."""
_HARMLESS = set(
    "link_to_open use_page_title_in_list extract_title_as_title history_snapshot_max_length"
    " strip_ignored_lines notification_format notification_title notification_body"
    " notification_screenshot llm_change_summary llm_change_summary_mode tag_colour".split()
)
_SETTINGS_WITHOUT_EQUIVALENT = {
    "application": (
        *("empty_pages_are_a_change", "render_anchor_tag_content", "rss_reader_mode"),
        *("ignore_status_codes", "webdriver_delay"),
    ),
    "requests": ("proxy",),
}


def backup_files(path: Path) -> dict[str, str | bytes]:
    """Read the JSON files that describe watches from a zip or a folder, but no snapshots."""
    if path.is_dir():
        found = [*(path / name for name in INDEXES), *sorted(path.glob("*/*.json"))]
        found = [file for file in found if file.name in (*INDEXES, *_PARTS)]
        return {str(file): read_text(file, "backup file") for file in found if file.is_file()}
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if PurePosixPath(member.filename).name in (*INDEXES, *_PARTS)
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
    tags: dict[str, Any] = {}
    is_upgraded = any(Path(name).name == INDEXES[0] for name in files)
    for name in sorted(files, key=lambda name: Path(name).name in _PARTS):
        if is_upgraded and Path(name).name == INDEXES[1]:
            continue
        try:
            content = table(json.loads(files[name]))
        except (ValueError, RecursionError) as error:
            if Path(name).name != "watch.json":
                raise InputError(f"{name} is not valid JSON: {error}.") from error
            content = {}
        if Path(name).name == "tag.json":
            tags[Path(name).parent.name] = content
        elif Path(name).name == "watch.json" or "url" in content:
            sources[Path(name).parent.name] = content
        else:
            settings |= table(content.get("settings"))
            sources |= table(content.get("watching"))
    general = ImportedJob()
    _notify(general, table(settings.get("application")))
    tags = table(table(settings.get("application")).get("tags")) | tags
    jobs = [_convert(table(source), settings, tags) for source in sources.values()]
    for job in jobs:
        job.differences += general.differences if "notify" not in job.keys else []
    return jobs, general.keys.get("notify", [])


def _convert(source: dict[str, Any], settings: dict[str, Any], tags: dict[str, Any]) -> ImportedJob:
    application, job = table(settings.get("application")), ImportedJob()
    job.set("name", scalar(source.get("title")) or None)
    url = scalar(source.get("url"))
    job.set("url", url.removeprefix("source:"))
    if url.startswith("source:"):
        job.compare_markup()
    if re.search("{[{%]", url + scalar(source.get("body"))):
        job.refusal = "its URL or body is a template"
    job.set("paused", bool(source.get("paused") or application.get("all_paused")) or None)
    headers = table(settings.get("headers")) | table(source.get("headers"))
    job.take_request(source | {"headers": headers}, scalar(source.get("body")), "GET")
    backend = scalar(source.get("fetch_backend"))
    backend = scalar(application.get("fetch_backend")) if backend in ("", "system") else backend
    job.set("render", backend not in ("", "html_requests") or None)
    own = not source.get("time_between_check_use_default") and _interval(job, source)
    job.set("every", own or _interval(job, table(settings.get("requests"))))
    named = texts(source.get("tags"))
    groups = [table(tags[key]) for key in named if key in tags]
    groups += [
        table(tag) for key, tag in tags.items() if key not in named and _takes(table(tag), url)
    ]
    titles = [scalar(group.get("title")) for group in groups] + scalar(source.get("tag")).split(",")
    job.set("tags", texts(titles) or None)
    _filters(job, [source, *groups], application)
    if source.get("notification_muted") or application.get("all_muted"):
        job.set("notify", [])
    else:
        heard = (each for each in (source, *groups) if not each.get("notification_muted"))
        _notify(job, next((each for each in heard if each.get("notification_urls")), {}))
    _name_the_rest(job, source, _CARRIED)
    for group in groups:  # A tag has every key of a watch, and uses only some.
        _name_the_rest(job, group, {*_CARRIED, "url_match_pattern"}, "its tag's ")
    for section, keys in _SETTINGS_WITHOUT_EQUIVALENT.items():
        for key in filter(table(settings.get(section)).get, keys):
            job.leave_out(f"the setting {key}")
    _note_behaviour(job, source)
    return job


def _takes(tag: dict[str, Any], url: str) -> bool:
    """Tell whether a tag applies by itself to a URL, through a wildcard or a part of it."""
    pattern = scalar(tag.get("url_match_pattern")).strip().lower()
    is_glob = re.search(r"[*?\[]", pattern)
    return bool(pattern) and (
        fnmatchcase(url.lower(), pattern) if is_glob else pattern in url.lower()
    )


def _name_the_rest(
    job: ImportedJob, source: dict[str, Any], carried: set[str], whose: str = ""
) -> None:
    """Name each key that asks for something and is not carried over, known to us or not."""
    for key, value in source.items():
        is_set = value != _UNTOUCHED[key] and value is not None if key in _UNTOUCHED else value
        if is_set and key not in carried and not _BOOKKEEPING.fullmatch(key):
            job.leave_out(whose + key, harmless=key in _HARMLESS)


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
    for text in gather("extract_lines_containing"):
        job.append("only_lines", _as_literal(text))
        job.set("may_be_empty", True)
    for text in gather("ignore_text"):
        job.append("ignore_lines", _as_pattern(text) or _as_literal(text))
    is_json = any(selector.startswith(("$", "json:")) for selector in job.keys.get("select", ()))
    is_data = is_json or re.search("json|xml", scalar(sources[0].get("content-type")))
    if (is_data or "kinds" in job.keys) and job.keys.keys() & {"only_lines", "ignore_lines"}:
        job.differences.append(
            "its lines are spelt otherwise here, so check the texts that pick them"
        )
    for text in gather("trigger_text"):
        pattern = _as_pattern(text)
        job.append("triggers", f"/{pattern}/" if pattern else text)
    if "triggers" in job.keys:
        job.differences.append("a trigger must be in a line that changed, not just on the page")
    job.set("ignore_order", bool(sources[0].get("sort_text_alphabetically")) or None)


def _as_literal(text: str) -> str:
    return f"(?i){re.escape(text)}".replace("\\ ", " ")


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
