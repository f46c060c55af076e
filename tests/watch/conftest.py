from contextlib import closing

import pytest

from tests.watch.helpers import Lab, Mailbox, Webhook


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("crawlerlab.watch.alerts.delivery.RETRY_PAUSE_SECONDS", 0)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.write()
    return lab


@pytest.fixture
def hook():
    with closing(Webhook()) as webhook:
        yield webhook


@pytest.fixture
def other_hook():
    with closing(Webhook()) as webhook:
        yield webhook


@pytest.fixture
def mailbox():
    with closing(Mailbox()) as server:
        yield server
