import pytest


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Golden state is prepared once for the tests, and never in the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRAWLERLAB_CACHE", str(tmp_path_factory.mktemp("golden state")))
        yield
