"""Writes files whole or not at all, and CSV that a spreadsheet shows as text."""

import csv
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crawlerlab.errors import InputError, WorkError
from crawlerlab.files.database import FILE_ENDINGS, is_database
from crawlerlab.files.scratch import scratch_folder

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or that holds an input or any other database."""
    for source in inputs:
        for companion in (Path(f"{source.resolve()}{ending}") for ending in FILE_ENDINGS):
            both_exist = os.path.exists(path) and companion.exists()  # noqa: PTH110 (never raises)
            if path.resolve() == companion or (both_exist and path.samefile(companion)):
                raise InputError(f"{path} is the input. Name another file with -o.")
    try:
        if path.is_file():
            if is_database(path):
                raise InputError(f"{path} is a database. Remove it, or name another file.")
        elif path.exists():
            raise InputError(f"{path} is not a regular file. Name a file with -o.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None


def check_page_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    check_destination(path, inputs)
    if path.suffix.lower() not in {".html", ".htm"}:
        raise InputError(
            f"-o writes a web page, so name it {path.stem}.html. "
            "For JSON use --json, and for tables `crawlerlab export`."
        )


@contextmanager
def replacing(path: Path, new_mode: int | None = None) -> Iterator[Path]:
    """Yield a draft's path, which replaces `path` in one step if the block ends well.

    No reader and no crash meets half a file. An existing file keeps its permissions.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(path.parent) as folder:
            draft = folder / path.name
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if mode := path.stat().st_mode if path.exists() else new_mode:
                draft.chmod(mode)
            draft.replace(path)
    except OSError as error:
        raise WorkError(f"Cannot write {path}: {error.strerror or error}.") from None


def replace_file(path: Path, content: bytes, *, new_mode: int) -> None:
    """Replace the content of a file. A link to it stays a link."""
    with replacing(path.resolve(), new_mode) as draft:
        draft.write_bytes(content)


@contextmanager
def atomic_path(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Replace an output file that is no input. Files written beside the draft arrive before it."""
    inputs = list(inputs)
    check_destination(path, inputs)
    with replacing(path) as draft:
        yield draft
        written = [file for file in draft.parent.iterdir() if file.is_file()]
        for file in written:
            check_destination(path.with_name(file.name), inputs)
        for file in set(written) - {draft}:
            file.replace(path.with_name(file.name))


def write_text(path: Path, text: str, inputs: Iterable[Path] = ()) -> None:
    with atomic_path(path, inputs) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def inert(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], inputs: Iterable[Path] = ()
) -> int:
    """Stream rows into a UTF-8 CSV file, and return how many there were."""
    count = 0
    with (
        atomic_path(path, inputs) as temporary,
        temporary.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(inert, header))
        for row in rows:
            writer.writerow(map(inert, row))
            count += 1
    return count
