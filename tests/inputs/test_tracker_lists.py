import json

import pytest

from crawlerlab.errors import InputError
from crawlerlab.inputs.tracker_lists import TrackerLists

ACME = "Acme, Inc."
MAPS = {
    "disconnect entities": {"entities": {ACME: {"properties": [], "resources": ["ads.example"]}}},
    "disconnect services": {
        "license": "none",
        "categories": {"Ads": [{ACME: {"https://acme.example/": ["ads.example"], "dnt": "eff"}}]},
    },
    "duckduckgo domains": {"ads.example": {"entityName": ACME, "aliases": ["Acme"]}},
    "duckduckgo entities": {ACME: {"displayName": "Acme", "properties": ["ads.example"]}},
    "plain json": {"ads.example": ACME},
    "csv": f'domain,company\nads.example,"{ACME}"\n',
    "csv from a spreadsheet": f"\ufeffCompany;Domain\r\n{ACME};ADS.example \r\n;\r\n",
    "csv with a no-break space": 'ads.example,"Acme,\xa0Inc."\n',
    "tsv": f"# ours\n*.ads.example\t{ACME}\n",
}


@pytest.mark.parametrize("form", MAPS)
def test_each_format_of_map_gives_the_same_company(form, tmp_path):
    content = MAPS[form]
    (tmp_path / "map").write_text(content if isinstance(content, str) else json.dumps(content))
    lists = TrackerLists(entities=str(tmp_path / "map"))
    hosts = ("ads.example", "a.b.ads.example:8443", "bads.example")
    assert [lists.entity_of(f"https://{host}/") for host in hosts] == [ACME, ACME, None]


@pytest.mark.parametrize("text", ["", "{", "[]", '{"a": 1}', "ads.example\n", "<!doctype html>"])
def test_a_map_without_companies_is_refused(text, tmp_path):
    (tmp_path / "map").write_text(text)
    with pytest.raises(InputError):
        TrackerLists(entities=str(tmp_path / "map"))


@pytest.mark.extra
def test_rules_heed_kind_party_and_the_exceptions_of_other_lists(tmp_path):
    rules = ["||a.example^$third-party", "||b.example^$subdocument", "/hit?$xmlhttprequest"]
    (tmp_path / "one").write_text("\r\n".join(["[Adblock Plus 2.0]", *rules]))
    (tmp_path / "two").write_text("@@||a.example/fine\n0.0.0.0 d.example\n")
    match = TrackerLists([str(tmp_path / name) for name in ("one", "two")]).filter_of
    page = "https://news.example/"
    assert match("https://a.example/x", page, "image") == rules[0]
    assert match("wss://a.example/x", page, "websocket") == rules[0]
    assert match("https://a.example/x", "https://www.a.example/", "image") is None
    assert match("https://a.example/fine", page, "image") is None
    assert match("https://b.example/", page, "document") == rules[1]
    assert match("https://b.example/", page, "script") is None
    assert match("https://c.example/hit?1", page, "fetch") == rules[2]
    assert "d.example" in match("https://www.d.example/", page, "ping")
    for odd in ("data:,a", "blob:https://e.example/1", "http://[::1]:8/", "http://é.example/\0"):
        assert match(odd, page, "cspviolationreport") is None


@pytest.mark.extra
@pytest.mark.parametrize("text", ["", "! only a comment\n", "<!DOCTYPE html><p>404", '{"a": 1}'])
def test_a_file_that_is_no_filter_list_is_refused(text, tmp_path):
    (tmp_path / "list").write_text(text)
    with pytest.raises(InputError, match="no rules"):
        TrackerLists([str(tmp_path / "list")])
