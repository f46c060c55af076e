import json

import pytest

from crawlerlab.errors import InputError
from crawlerlab.fetch.target import Credentials
from crawlerlab.inputs.options import Trait
from crawlerlab.live.targets import RunTargets, move_password
from crawlerlab.policy import INVENTORY, OPTIONS, Policy, make_policy, options_with
from crawlerlab.replay.policies import derive_policy
from crawlerlab.reports.policy_prose import policy_statement


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"window": 32, "max_pages": 1000, "similarity": "url"}),
        ({"strategy": "dfs"}, {"window": 1}),
        ({"dive": "Yes"}, {"window": 1, "dive": True}),
        ({"forms": "all", "window": 3}, {"window": 3}),
        ({"max_seconds": "1.5"}, {"max_pages": None}),
        ({"max_seconds": 2, "max_pages": " 1_000 "}, {"max_pages": 1000}),
        ({"max_pages": "None", "max_depth": 0}, {"max_pages": None, "max_depth": 0}),
        ({"skip_extensions": ".PDF, *.zip"}, {"skip_extensions": ("pdf", "zip")}),
        ({"fold": ["slash", "index"]}, {"fold": ("index", "slash")}),
        ({"preset": "sok", "dive": False}, {"render": True, "dive": False, "jaw_width": None}),
    ],
)
def test_defaults_depend_on_what_was_given(given, expected):
    policy = make_policy(given)
    assert {name: getattr(policy, name) for name in expected} == expected


def test_the_user_wins_over_a_spiders_defaults():
    policy = make_policy({"sitemaps": "false"}, INVENTORY)
    assert (policy.sitemaps, policy.duplicates, policy.max_pages) == (False, "follow", None)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"max_pages": 0}, "from 1"),
        ({"max_pages": "1e3"}, "whole number"),
        ({"seed": "9" * 5000}, "whole number"),
        ({"max_seconds": "nan"}, "above 0"),
        ({"dive": "maybe"}, "true or false"),
        ({"scope": "domian"}, "Did you mean domain"),
        ({"include": "("}, "regular expression"),
        ({"out": ""}, "empty"),
        ({"contact": "a\r\nX-Injected: 1"}, "one line"),
        ({"sites": "a", "shard": "0/3"}, "I/N"),
        ({"top": 5}, "sites=FILE"),
        ({"url": "a", "sites": "b"}, "not both"),
        ({"sites": "b", "auth": "a:b"}, "one site"),
        ({"auth": "env:NO_SUCH_VARIABLE"}, "not set"),
    ],
)
def test_a_bad_value_is_explained(given, words):
    with pytest.raises(InputError, match=words):
        make_policy(given)


def test_a_recorded_policy_comes_back_whole_but_for_its_secrets():
    given = {"fold": "slash", "max_seconds": 2.5, "strategy": "jaw"}
    policy = make_policy(given | {"auth": "me:hunter2"})
    recorded = json.dumps(policy.recorded())
    assert Policy.from_recorded(json.loads(recorded)) == make_policy(given)
    assert "hunter2" not in recorded + repr(policy)


@pytest.mark.parametrize("name", [name for name in OPTIONS if OPTIONS[name].role == "secret"])
def test_a_bad_secret_is_not_echoed(name):
    with pytest.raises(InputError) as refusal:
        Credentials(make_policy({name: "hunter2"}))
    assert "hunter2" not in str(refusal.value)


def test_a_bad_choice_is_named_once():
    with pytest.raises(InputError, match=r"^Bad value 'rejct' for consent. Did you mean reject\?$"):
        make_policy({"consent": "rejct"})
    with pytest.raises(InputError, match="It cannot be 'stiles'"):
        make_policy({"discover": "api,stiles"})


@pytest.mark.parametrize("url", ["https://me:p%40ss@example.org/a@b", "me:p@ss@example.org/a@b"])
def test_a_password_leaves_the_url(url):
    moved = move_password({"url": url})
    assert moved["auth"] == "me:p@ss"
    assert moved["url"].removeprefix("https://") == "example.org/a@b"


def test_changing_data_elsewhere_needs_consent():
    given = {"url": "example.org", "forms": "all"}
    with pytest.raises(InputError, match="allow_changes"):
        RunTargets(make_policy(given))
    assert RunTargets(make_policy(given | {"allow_changes": True})).entries
    assert RunTargets(make_policy(given | {"url": "shop.localhost"})).entries


def test_an_option_without_traits_gets_the_safe_treatment():
    assert OPTIONS["render"].traits == OPTIONS["url"].traits == Trait.NONE
    assert OPTIONS["render"].role == "policy"
    assert "render" not in options_with(~Trait.NONE)
    with pytest.raises(InputError, match="A replay cannot change render"):
        derive_policy(Policy(), {"render": "true"})


@pytest.mark.parametrize(
    ("traits", "names"),
    [
        (Trait.PATH, "starts sites opt_out login storage_state"),
        (Trait.LOGIN, "headers cookies auth login storage_state"),
        (Trait.WATCH, "network robots contact opt_out viewport wait_seconds"),
        (
            Trait.CONTEST,
            "max_pages max_seconds seed robots fetch_scripts include exclude skip_extensions"
            " queries",
        ),
        (
            Trait.ADDON,
            "strategy dive jaw_width topic similarity threshold duplicates fold ignore_parameters"
            " sample seed window max_pages max_depth max_seconds scope include exclude queries"
            " any_port skip_extensions",
        ),
    ],
)
def test_the_released_options_keep_their_traits(traits, names):
    assert set(options_with(traits)) >= set(names.split())


def test_the_statement_lists_an_option_that_has_no_prose_of_its_own():
    assert "also set" not in policy_statement(make_policy({"strategy": "dfs", "out": "x.sqlite"}))
    policy = Policy(keep_bodies=True, pace_by="address", max_url_length=99, auth="a:hidden")
    assert policy_statement(policy).endswith(
        "We also set pace_by=address, keep_bodies=true and URLLENGTH_LIMIT=99."
    )
