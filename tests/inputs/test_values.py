import pytest

from crawlerlab.errors import InputError
from crawlerlab.inputs import values
from crawlerlab.inputs.options import read_options
from crawlerlab.inputs.values import names_variable, secret
from crawlerlab.policy import Policy

SPELLINGS = ["env:WORD", "${WORD}"]


@pytest.mark.parametrize("written", SPELLINGS)
def test_both_spellings_of_a_secret_work_in_options(monkeypatch, written):
    monkeypatch.setenv("WORD", "a=${HOME}\n")
    assert read_options(Policy, {"cookies": written}) == {"cookies": "a=${HOME}"}


@pytest.mark.parametrize("written", SPELLINGS)
def test_an_unset_variable_is_named(monkeypatch, written):
    monkeypatch.delenv("WORD", raising=False)
    with pytest.raises(ValueError, match="variable WORD, which is not set"):
        secret(written)


def test_a_password_may_hold_what_only_looks_like_a_variable(monkeypatch, caplog):
    monkeypatch.setenv("word", "filled")
    monkeypatch.delenv("WORD", raising=False)
    values._warn_of_text.cache_clear()
    given = {"auth": "me:pa${s5}${word}", "cookies": "a=${1}"}
    assert read_options(Policy, given) == {"auth": "me:pa${s5}filled", "cookies": "a=${1}"}
    assert "names no environment variable" in caplog.text
    assert "s5" not in caplog.text
    with pytest.raises(InputError, match="variable WORD, which is not set"):
        read_options(Policy, {"auth": "me:${WORD}"})


def test_imported_text_that_would_read_the_environment_is_recognised():
    assert all(map(names_variable, [{"X": " env:HOME"}, ["json://a/${HOME}"]]))
    assert not names_variable({"X": "the env:HOME costs $5"})
