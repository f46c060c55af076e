"""System programs and files that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

NODE_MODULES = Path(__file__).parent.parent / "node_modules"


def need(name, install):
    """The path of a program, or of an absolute path. Without it: a skip, or in CI a failure."""
    found = name if name.startswith("/") and Path(name).exists() else shutil.which(name)
    found = found or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
    if found:
        return found
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is missing. Install it with: {install}")


def npm_file(name):
    """The path of a file or folder of the packages in tests/package.json."""
    return Path(need(str(NODE_MODULES / name), "make tests/node_modules/installed"))
