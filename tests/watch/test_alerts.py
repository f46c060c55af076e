import sqlite3
import time
from xml.etree import ElementTree

import pytest

from crawlerlab.errors import WorkError
from crawlerlab.watch.alerts.channels import AlertChannel
from crawlerlab.watch.store.events import Outbox
from tests.watch.helpers import HOME


def test_an_outage_of_one_channel_delays_only_that_channel(lab, hook, mailbox):
    lab.write(top=f'notify = ["{mailbox.url}", "{hook.url}"]')
    lab.serve("<p>Price: 10", "<p>Price: 11", 404)
    assert hook.kinds == ["changed", "gone"]
    assert lab.tally.pending == 2
    mailbox.open()
    lab.sweep(recheck=None)
    assert [mail["Subject"] for mail in mailbox.received] == [f"{HOME}: changed", f"{HOME}: gone"]
    assert "- Price: 10\n+ Price: 11" in mailbox.received[0].get_body().get_content().replace(
        "\r", ""
    )
    assert hook.kinds == ["changed", "gone"]
    assert lab.tally.pending == 0


def test_a_long_outage_keeps_the_order(lab, hook):
    lab.write(f'notify = "{hook.url}"')
    hook.refuse = lambda payload: True
    lab.serve("<p>a", 404, "<p>a", *["<p>b"] * 6)
    hook.refuse = lambda payload: False
    lab.sweep()
    assert hook.kinds == ["gone", "recovered", "changed"]


@pytest.mark.parametrize("count", [1, 7])
def test_messages_that_are_always_refused_do_not_block_the_rest(lab, hook, count):
    lab.write(f'notify = "{hook.url}"')
    hook.refuse = lambda payload: "gone" in payload["title"]
    lab.serve("<p>a", *[404, "<p>a", "<p>a", "<p>a"] * count)
    assert hook.kinds == ["recovered"] * count
    assert lab.tally.pending == count


def test_a_change_is_not_committed_without_its_alert(lab, hook, monkeypatch):
    def full_disk(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    lab.write(f'notify = "{hook.url}"')
    lab.sweep("<p>a")
    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "add", full_disk)
        with pytest.raises(WorkError, match="disk is full"):
            lab.sweep("<p>b")
    assert lab.rows() == []
    assert lab.sweep() == hook.kinds == ["changed"]


def test_correcting_a_channel_delivers_its_backlog(lab, hook, other_hook, mailbox):
    lab.write(f'notify = ["{hook.url}", "{mailbox.url}"]')
    lab.serve("<p>a", "<p>b")
    lab.write(f'notify = ["{hook.url}", "{other_hook.url}"]')
    lab.sweep()
    assert hook.kinds == other_hook.kinds == ["changed"]
    assert lab.tally.pending == 0


def test_a_digest_waits_for_the_end_of_its_period(lab, hook, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 86_400 * 20_000 + 60)
    url = hook.url.replace("127.0.0.1", "hooks.localhost")
    lab.write(top=f'notify = "{url}"\ndigest = "1d"')
    lab.serve("<p>oak", "<p>elm", "<p>ash")
    assert hook.received == []
    monkeypatch.setattr(time, "time", lambda: 86_400 * 20_001)
    lab.sweep()
    assert hook.kinds == ["2 changed"]
    assert "+ elm" in hook.received[0]["message"]
    assert "+ ash" in hook.received[0]["message"]


def test_markup_in_a_page_stays_text_in_an_html_mail(lab, mailbox):
    mailbox.open()
    lab.write(f'notify = "{mailbox.url}&format=html"')
    lab.serve("<p>a", "<p>&lt;img src=x&gt; @everyone")
    html = mailbox.received[0].get_body(("html",)).get_content()
    assert "&lt;img" in html
    assert "<img" not in html
    assert "@everyone" not in html


def test_network_local_holds_back_other_channels(monkeypatch):
    monkeypatch.setattr("apprise.Apprise.notify", lambda *a, **k: pytest.fail("It was sent"))
    assert "network=local" in AlertChannel("json://hooks.invalid/").send("a", "b", network="local")


def test_the_atom_feed(lab):
    lab.write(top='feed = "changes.atom"')
    lab.serve("<p>a", "<p>&lt;script&gt;\x08", 404)
    path = lab.list_path.with_name("changes.atom")
    entries = ElementTree.parse(path).findall("{*}entry")
    assert [entry.findtext("{*}title") for entry in entries] == [
        f"{HOME}: gone",
        f"{HOME}: changed",
    ]
    assert "+ &lt;script&gt;" in entries[1].findtext("{*}content")
    assert len({entry.findtext("{*}id") for entry in entries}) == 2
    before = path.read_bytes()
    lab.sweep()
    assert path.read_bytes() == before


@pytest.fixture
def limit(monkeypatch, hook):
    """Makes the webhook a service that refuses long messages, as Discord and SMS gateways do."""

    def set_limit(characters):
        monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", characters)
        hook.refuse = lambda payload: len(payload["message"]) > characters

    return set_limit


@pytest.mark.parametrize(("characters", "start"), [(160, "- Price 1"), (2000, HOME)])
def test_a_long_alert_is_shortened_to_fit_its_service(lab, hook, limit, characters, start):
    limit(characters)
    lab.write(f'notify = "{hook.url}"')
    lab.serve("<p>Price 1", "<p>Price 2" + f"<p>{'words ' * 50}" * 30)
    assert hook.received[0]["message"].startswith(start)
    assert "+ Price 2" in hook.received[0]["message"]


def test_a_long_digest_is_split_and_names_every_page(lab, hook, limit):
    limit(2000)
    lab.write(f'crawl = "site"\nnotify = "{hook.url}"')
    paths = [f"/{number}.html" for number in range(60)]
    lab.pages |= dict.fromkeys(paths, "<p>new")
    lab.serve("<p>Home", "<p>Home" + "".join(f"<a href={path}></a>" for path in paths))
    told = "".join(payload["message"] for payload in hook.received)
    assert [path for path in paths if path not in told] == []
    assert 1 < len(hook.received) < 10
