import json
import shutil
import tarfile

import pytest

from tests.release import pinned


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """Gives the folder of unpacked fixtures. A test works on copies, which `take` makes."""
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(pinned.ARCHIVE) as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(scope="session")
def sites(release):
    return json.loads((release / "sites.json").read_text())


@pytest.fixture
def take(release, tmp_path):
    """`take(name)` copies a fixture into `tmp_path`, with any write-ahead log that a kill left."""

    def copy(name):
        for file in release.glob(f"{name}*"):
            shutil.copy(file, tmp_path)
        return tmp_path / name

    return copy


@pytest.fixture
def site(serve, sites):
    return serve(pinned.routes(sites["crawled"]))


@pytest.fixture
def succeed(command):
    """`succeed("report", path)` runs a verb, which must exit with status 0."""

    def run(*arguments, env=None):
        result = command(*arguments, env=env)
        assert result.status == 0, result.err
        return result

    return run
