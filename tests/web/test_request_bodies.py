import json

import pytest

from crawlerlab.web.path_templates import DescribedPaths, fold_ids
from crawlerlab.web.request_bodies import MAX_VALUES, outline_of, parameter_names

FORM = "application/x-www-form-urlencoded"
PARTS = (
    '--b\r\nContent-Disposition: form-data; name="note"\r\n\r\nhush\r\n'
    '--b\r\nContent-Disposition: form-data; name="scan"; filename="hush"\r\n\r\nhush\r\n--b--'
)
QUERY = 'mutation In($pin: Int) { in(user: "hush \\" hush", pin: $pin, n: 4711) { id } } # hush'


@pytest.mark.parametrize(
    ("content_type", "body", "names"),
    [
        (f"{FORM}; charset=UTF-8", "a%5B%5D=hush&b=&hush", "a[] b"),
        (FORM, '{"a": "hush"}', "a"),
        ("text/plain", '[{"a": {"b": 4711}}, {"c": ["hush", 47.11, true, null]}]', "a a.b c"),
        ("application/json", '{"4711": {"a": "hush"}, "query": "hush"}', "query {id} {id}.a"),
        ("multipart/form-data; boundary=b", PARTS, "note scan"),
        ("application/graphql", QUERY, "n pin query user"),
        (
            "application/json",
            json.dumps({"query": QUERY, "variables": {"pin": 4711}}),
            "n pin query user variables variables.pin",
        ),
        ("text/plain", "hush=hush", ""),
        ("application/json", '"hush"', ""),
        pytest.param("application/json", "[" * 100_000, "", id="deep"),
    ],
)
def test_an_outline_has_the_names_of_a_body_and_no_value(content_type, body, names):
    outline = outline_of(content_type, body.encode()) or "null"
    assert sorted({*parameter_names(json.loads(outline))}) == names.split()
    assert "hush" not in outline
    assert "47" not in outline


def test_an_outline_is_bounded():
    body = json.dumps({f"name{n}": n for n in range(5 * MAX_VALUES)}).encode()
    assert len(json.loads(outline_of("application/json", body))) == MAX_VALUES


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("/users/7/posts/19.json", "/users/{id}/posts/{id2}.json"),
        ("/o/123E4567-e89b-12d3-a456-426614174000/", "/o/{id}/"),
        ("/c/9fceb02d0ae598e95dc970b74767f19372d61af8", "/c/{id}"),
        ("/k/01ARZ3NDEKTSV4RRFFQ69G5FAV", "/k/{id}"),
        ("/day/2024-02-29", "/day/{date}"),
        ("/v2/oauth2/deadbeef/jquery-3.6.1.min.js", None),
        ("/Top-10-ways-to-save-20-euros-in-2024-today", None),
    ],
)
def test_ids_are_folded_and_words_are_not(path, template):
    assert fold_ids(f"http://10.0.0.1:80{path}") == f"http://10.0.0.1:80{template or path}"


def test_the_most_literal_described_path_wins():
    operations = {
        "/pets/{name}": "pets/a",
        "/pets/mine": "pets/mine",
        "/pets/{n}.png": "pets/1.png",
    }
    paths = DescribedPaths((path, f"http://a/v2/{url}?x") for path, url in operations.items())
    assert paths.template_of("http://a/v2/pets/rex") == "http://a/v2/pets/{name}"
    assert paths.template_of("http://a/v2/pets/mine") == "http://a/v2/pets/mine"
    assert paths.template_of("http://a/v2/pets/rex.png") == "http://a/v2/pets/{n}.png"
    for other in ("http://a/v2/pets/", "http://a/v3/pets/rex", "http://b/v2/pets/rex"):
        assert paths.template_of(other) is None
