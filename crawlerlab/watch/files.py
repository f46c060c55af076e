"""Replaces a file in one step, so that no reader and no crash meets half of it."""

import os
import tempfile
from pathlib import Path

from crawlerlab.errors import WorkError


def replace_file(path: Path, content: bytes, *, new_mode: int) -> None:
    """An existing file keeps its permissions, and a link to it stays a link."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".crawlerlab-") as folder:
            draft = Path(folder, path.name)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.chmod(path.stat().st_mode if path.exists() else new_mode)
            draft.replace(path)
    except OSError as error:
        raise WorkError(f"Cannot write {path}: {error.strerror}.") from error
