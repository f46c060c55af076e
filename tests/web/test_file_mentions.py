import bz2
import gzip
import io
import json
import lzma
import tarfile
from pathlib import Path

import pytest

from crawlerlab.web.calls import ApiCall
from crawlerlab.web.discovery import UnreadError, api, documents
from tests.crawls.mentions import zipped

URL = "http://site.test/files/a"
SAMPLES = Path(__file__).with_name("documents")


def read(reader, body, media_type=None):
    """Return each mention as its URL and what it sends, and what was left unread."""
    assert reader.reads(media_type, body)
    found = {}
    try:
        for mention in reader.mentions(body, media_type, URL):
            url = (mention.target or mention.href).removeprefix("http://site.test")
            found[" ".join(filter(None, [url, *(ApiCall.from_action(mention.action) or ())]))] = 1
    except UnreadError as error:
        return list(found), str(error)
    return list(found), None


def tarred(name, body):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(body)
        archive.addfile(member, io.BytesIO(body))
    return buffer.getvalue()


@pytest.mark.extra
@pytest.mark.parametrize("path", sorted(SAMPLES.glob("sample.*")), ids=lambda path: path.suffix)
def test_a_document_gives_its_link_and_the_url_in_its_text(path):
    found, unread = read(documents, path.read_bytes())
    assert (sorted(found), unread) == (["/linked?a=1&b=2", "/written"], None)


@pytest.mark.extra
@pytest.mark.parametrize("suffix", ["pdf", "docx", "xls"])
def test_a_document_that_is_cut_short_says_so(suffix):
    assert "damaged" in read(documents, (SAMPLES / f"sample.{suffix}").read_bytes()[:600])[1]


def test_a_url_that_word_has_split_into_runs_is_joined():
    runs = (
        "<p><t>http://site.</t><t>test/split</t></p><p><t>next</t><fldChar/>"
        '<instrText>HYPERLINK "/fi</instrText><instrText>eld"</instrText></p>'
    )
    body = zipped({"[Content_Types].xml": "", "word/document.xml": f"<d>{runs}</d>"})
    assert read(documents, body) == (["/field", "/split"], None)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_archives_within_archives_are_read(compress):
    files = {"a.html": '<a href="b.txt"></a><a href="/page"></a>', "b.txt": "See /text."}
    body = compress(tarred("inner.zip", zipped(files)))
    assert read(documents, body) == (["/page", "/text"], None)


def test_unpacking_stops_at_its_limits(monkeypatch):
    monkeypatch.setattr(documents, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(documents, "MAX_MEMBERS", 2)
    body = gzip.compress(b"/first " + b"a" * 2**21 + b" /last")
    assert read(documents, body) == (["/first"], "only 1 MiB of it were unpacked")
    body = zipped({name: f"/in/{name}" for name in "abc"})
    assert read(documents, body) == (["/in/a", "/in/b"], "only the first 2 files in it were read")
    for _ in range(4):
        body = gzip.compress(body)
    assert read(documents, body) == ([], "it is packed more than 4 levels deep")


def test_a_compressed_file_that_is_cut_short_gives_no_half_url():
    body = gzip.compress(b"/whole /half-of-this", 0)[:-12]
    assert read(documents, body) == (["/whole"], "the compressed file is cut short")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            '<rss><channel><link>/home</link><item><link>/i?a=1&b=2</link><enclosure url="/e"/>'
            '<description>&lt;a href="/in"&gt;</description></item></channel></rss>',
            "/home /e /in /i?a=1&b=2",
        ),
        (
            '<feed xmlns="http://www.w3.org/2005/Atom"><link rel="next" href="/2"/>'
            '<entry xml:base="/base/"><link href="e"/></entry></feed>',
            "/2 /base/e",
        ),
        ('{"version": "https://jsonfeed.org/version/1", "items": [{"url": "/j"}]}', "/j"),
        ('{"start_url": "s", "icons": [{"src": "i"}], "shortcuts": [{"url": "u"}]}', "s i u"),
        ("CACHE MANIFEST\r\n# /no\r\na\r\nNETWORK:\r\n*\r\nFALLBACK:\r\nb/ c\r\n", "a b/ c"),
        (
            '<OpenSearchDescription><Url template="/s?q={searchTerms}&amp;p={startPage?}"/>'
            "</OpenSearchDescription>",
            "/s?q=1&p=",
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_feeds_and_manifests(body, expected, encoding):
    found, unread = read(api, body.encode(encoding))
    assert (sorted(found), unread) == (sorted(expected.split()), None)


def test_openapi_2():
    identifier = {"name": "id", "in": "path", "type": "integer", "minimum": 5}
    tags = {"name": "t", "in": "query", "type": "array", "items": {"enum": ["a"]}, "minItems": 2}
    pet = {"properties": {"name": {"example": "Rex"}, "mate": {"$ref": "#/definitions/Pet"}}}
    body = {"name": "b", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}
    item = {
        "parameters": [identifier],
        "get": {"parameters": [tags]},
        "put": {"parameters": [body]},
        "post": {"parameters": [{"name": "on", "in": "formData", "type": "boolean"}]},
    }
    paths = {"/pets/{id}": item, "/other": {"$ref": "other.json"}}
    description = {"swagger": "2.0", "basePath": "/v2", "paths": paths, "definitions": {"Pet": pet}}
    assert read(api, json.dumps(description).encode()) == (
        [
            "/v2/pets/5?t=a%2Ca",
            '/v2/pets/5 PUT application/json {"name":"Rex"}',
            "/v2/pets/5 POST application/x-www-form-urlencoded on=true",
        ],
        "1 of the API's operations are malformed or in another file",
    )


@pytest.mark.extra
def test_openapi_3_in_yaml():
    description = b"""
openapi: 3.1.0
servers: [{url: "https://production.test"}, {url: "/{v}", variables: {v: {default: v3}}}]
paths:
  /days/{day}:
    get:
      parameters:
        - {name: day, in: path, example: 2020-02-03}
        - {name: p, in: query, schema: {pattern: "^x{3}-y$"}}
        - {name: f, in: query, style: deepObject, schema: {properties: {a: {default: 0}}}}
    delete: {}
    patch:
      requestBody:
        content:
          application/xml: {}
          application/json:
            schema:
              allOf:
                - properties: {id: {readOnly: true}, mail: {format: email}}
                - properties: {n: {type: ["null", integer], exclusiveMinimum: 2}}
"""
    assert read(api, description) == (
        [
            "/v3/days/2020-02-03?p=xxx-y&f%5Ba%5D=0",
            "/v3/days/1 DELETE",
            '/v3/days/1 PATCH application/json {"mail":"fern@example.com","n":3}',
        ],
        None,
    )
    assert next(api.mentions(description, None, URL)).href == "http://site.test/v3/days/{day}"


@pytest.mark.extra
def test_yaml_that_holds_itself_is_refused():
    assert "more than" in read(api, b"openapi: 3.0.0\na: &a [*a, *a, *a, *a]")[1]
