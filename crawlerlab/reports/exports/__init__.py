"""Writes a run in the format that a file's extension names. Every writer streams."""

from collections.abc import Callable
from pathlib import Path

from crawlerlab.analysis.caveats import caveats
from crawlerlab.analysis.tables import RunTables
from crawlerlab.errors import InputError, suggest
from crawlerlab.files.writing import atomic_path
from crawlerlab.reports.exports import flat, graph, har, openapi, redaction, urls, warc, workbook
from crawlerlab.store.reader import RunReader

Writer = Callable[[RunTables, str | None, Path], str]
"""A writer puts a table, or its format's default, in a file, and says in words what it wrote."""

_WRITERS: dict[str, Writer] = {
    ".csv": flat.write_table_csv,
    ".jsonl": flat.write_json_lines,
    ".ndjson": flat.write_json_lines,
    ".parquet": flat.write_parquet,
    ".xlsx": workbook.write_workbook,
    ".graphml": graph.write_graphml,
    ".xml": urls.write_sitemap,
    ".txt": urls.write_url_list,
    ".har": har.write_har,
    "openapi.json": openapi.write_openapi,
    ".warc": warc.write_warc,
    ".warc.gz": warc.write_warc,
}
_RUN_ENDINGS = (".sqlite", ".sqlite3", ".db")
_WHOLE_RUN_ENDINGS = (".graphml", ".har", ".warc", ".warc.gz", *_RUN_ENDINGS)


def export(source: Path, output: Path, table: str | None = None, *, redact: bool = False) -> str:
    """Write the export, and return the text for the terminal."""
    ending = _ending(output, table, redact)
    with RunReader(source) as run:
        if table is not None:
            RunTables(run).check(table)
        with atomic_path(output, [run.path]) as path:
            if ending in _RUN_ENDINGS:
                written = redaction.write_redacted(run, path)
            elif redact:
                written = _write_redacted_as(_WRITERS[ending], run, table, path)
            else:
                written = _WRITERS[ending](RunTables(run), table, path)
        return "\n".join([f"Wrote {output}: {written}.", *caveats(run)])


def _ending(output: Path, table: str | None, redact: bool) -> str:
    endings = [*_WRITERS, *_RUN_ENDINGS]
    ending = next((each for each in endings if output.name.lower().endswith(each)), None)
    if ending is None:
        remedy = suggest(output.suffix, _WRITERS)
        if output.suffix.lower() in {".json", ".yaml", ".yml"}:
            remedy += " For OpenAPI, end the name in openapi.json."
        raise InputError(f"{output} names no known format. {remedy}")
    if ending in _RUN_ENDINGS and not redact:
        raise InputError(f"{output} would be a copy of the run. Add --redact, or copy the file.")
    if ending == "openapi.json" and (redact or table not in {None, "endpoints"}):
        raise InputError("OpenAPI names the site's endpoints. Leave out --table and --redact.")
    if table is not None and ending in _WHOLE_RUN_ENDINGS:
        raise InputError(f"A {ending} file holds the whole run. Leave out --table.")
    if redact and ending.startswith(".warc"):
        raise InputError("A redacted run has no bodies to archive. Leave out --redact.")
    return ending


def _write_redacted_as(writer: Writer, run: RunReader, table: str | None, path: Path) -> str:
    copy = path.with_name("redacted.sqlite")
    redaction.write_redacted(run, copy)
    with RunReader(copy) as redacted:
        written = writer(RunTables(redacted), table, path)
    copy.unlink()
    return f"{written}, redacted"
