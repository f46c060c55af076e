import io
import json
import re
import zipfile
from random import Random

import pytest

from crawlerlab.web.forms import form_links
from crawlerlab.web.page import Page
from crawlerlab.web.patterns import text_matching
from crawlerlab.web.refusals import next_try
from crawlerlab.web.uploads import upload_for


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?:\+|00)[1-9]\d{7,14}$",
        r"([A-Z]{2}\d)(-\1){2}",
        r"(\d{1,3}\.){3}\d{1,3}",
        r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?=.*[!@#$%]).{8,}",
        r"(?=.{10,})[a-z]+",
        r"(?!admin)[a-z]{3,16}",
        r"#([0-9a-f]{3}|[0-9a-f]{6})",
        r"(|x)y+?[^a-z0-9]",
        r"[а-я]{3}\u00e9",
        r"(a+)+b",
    ],
)
def test_a_made_text_fits_its_pattern(pattern):
    for seed in range(20):
        assert re.fullmatch(pattern, text_matching(pattern, Random(seed)))


def test_patterns_that_python_lacks_and_a_least_length():
    assert re.fullmatch(r"[A-Z][a-z]+", text_matching(r"(?<first>\p{Lu})\p{Ll}+", Random(0)))
    assert re.fullmatch(r"\d{2}-[a-z]{9}", text_matching(r"\d{2}-[a-z]{1,20}", Random(0), 12))


@pytest.mark.parametrize("pattern", ["(a", "a)", "[b-a]", "((a{999}){999}){999}", "(" * 499])
def test_a_broken_or_endless_pattern_gives_nothing(pattern):
    assert text_matching(pattern, Random(0)) is None


def page_of(controls):
    html = f"<form method=post>{controls}</form>".encode()
    return Page("http://site.localhost/", html, "text/html; charset=utf-8")


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        ("<label for=i>Phone</label><input id=i name=a>", r"\d{10}"),
        ("<label>Born (DD.MM.YYYY) <input name=a></label>", r"14\.03\.2024"),
        ("<input name=a aria-describedby=d><p id=d>At least 12 characters</p>", r"[a-z]{12}"),
        ("<input name=a title='Guests, between 20 and 22'>", r"2[012]"),
        ("<input name=a placeholder=AB-1234>", r"AB-1234"),
        ("<input name=a placeholder='Type \"yes\" to go on'>", r"yes"),
        ("<input name=a placeholder=someone1@elsewhere.test>", r"[a-z]+%40example\.com"),
        ("Phone: <input name=a>", r"\d{10}"),
        ("<table><tr><th>Age (18-19)</th> <td><input name=a></table>", r"1[89]"),
        ("<label for=other>Phone</label><input name=a>", r"[a-z]+"),
        ("<input name=a title='5 digits' pattern='[x]{2}'>", r"xx"),
    ],
)
def test_a_label_says_what_to_fill_in(controls, expected):
    (link,) = form_links(page_of(controls), "all", 0)
    assert re.fullmatch(f"POST a={expected}", link.action)


def test_only_a_new_complaint_is_a_refusal_and_there_are_two_retries():
    help_text, field = "<p>A name is required.</p>", "<input name=a>"
    before, refusal = page_of(help_text + field), page_of(f"<p class=error>Taken</p>{field}")
    (sent,) = form_links(before, "all", 0)
    assert next_try(sent, before, before, 0, refused=False) is None
    actions = [sent.action]
    while sent := next_try(sent, refusal, before, 0, refused=False):
        actions.append(sent.action)
    assert len({action.partition("=")[2] for action in actions}) == len(actions) == 3


def test_a_retry_ticks_no_box_that_deletes():
    page = page_of("<input type=checkbox name=terms><input type=checkbox name=delete_all>")
    (sent,) = form_links(page, "all", 0)
    assert next_try(sent, page, None, 0, refused=True).action == "POST retry1 terms=on"


@pytest.mark.extra
def test_other_software_opens_the_uploads():
    from PIL import Image
    from pypdf import PdfReader

    for accept, expected in {"image/*": "PNG", "image/jpeg": "JPEG", ".GIF": "GIF"}.items():
        image = Image.open(io.BytesIO(upload_for(accept).body))
        image.load()
        assert image.format == expected
    assert len(PdfReader(io.BytesIO(upload_for(".doc, .pdf").body), strict=True).pages) == 1
    assert zipfile.ZipFile(io.BytesIO(upload_for("application/zip").body)).testzip() is None
    assert json.loads(upload_for("", "Import a JSON file").body)
    assert upload_for(".sql").filename == "sample.sql"
