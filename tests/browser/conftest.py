import pytest

from tests.support.programs import need


@pytest.fixture(scope="session", autouse=True)
def chromium():
    return need("chromium", "apt-get install chromium")
