"""Works out which documents a stored visit requested, by which method and with what body."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from crawlerlab.fetch.messages import keeps_method
from crawlerlab.frontier.observation import Hop
from crawlerlab.frontier.page_record import PostedDocument
from crawlerlab.web.calls import FORM, MULTIPART, ApiCall, form_encoded
from crawlerlab.web.form_fields import FilledField
from crawlerlab.web.forms import Submission, is_form_action
from crawlerlab.web.links import Link
from crawlerlab.web.request_bodies import FILE, GRAPHQL, read_body
from crawlerlab.web.uploads import Upload

VISIT_COLUMNS = """
    (SELECT url FROM url WHERE id = v.url_id) AS first_url,
    (SELECT url FROM url WHERE id = v.final_url_id) AS url, v.action, v.status, v.error, v.quiet,
    (SELECT json_group_array(json_array(url, status, location)) FROM (
        SELECT * FROM hop WHERE visit_id = v.id ORDER BY position)) AS hops,
    (SELECT json_group_array(json_array(url, body_type, body_outline)) FROM (
        SELECT * FROM posted_document WHERE visit_id = v.id ORDER BY position)) AS posts"""
"""Selects what `sent_documents` needs of a visit `v`."""

_PLACEHOLDER_FILE = Upload(filename="file.txt", media_type="text/plain", body=b"")


class RecordedBody(NamedTuple):
    """A request's body, as far as the run recorded it."""

    media_type: str
    value: Any = None
    """Its parameters, as JSON's values. One that was not recorded is empty."""
    text: str | None = None
    """The body itself, if it was recorded whole."""

    @classmethod
    def of_outline(cls, media_type: str | None, outline: str | None) -> Self | None:
        return None if media_type is None else cls(media_type, outline and json.loads(outline))

    def encode(self) -> tuple[str, str]:
        """Return the content type and the text of a body that has these parameters."""
        if self.text is not None or self.value is None:
            return self.media_type, self.text or ""
        if self.media_type == MULTIPART and isinstance(self.value, dict):
            fields = [
                FilledField(name, "", upload=_PLACEHOLDER_FILE)
                if value == FILE
                else FilledField(name, value)
                for name, value in self.value.items()
            ]
            link = Link("form", "", None, True, action="POST multipart &")
            content_type, body = Submission(link, fields).encode()
            return content_type, body.decode(errors="replace")
        if self.media_type == GRAPHQL:
            return GRAPHQL, self.value["query"]
        if self.media_type == FORM and isinstance(self.value, dict):
            return FORM, form_encoded(self.value)
        return self.media_type, json.dumps(self.value)


class SentDocument(NamedTuple):
    """One hop of a visit's page."""

    url: str
    status: int | None
    location: str | None
    method: str
    body: RecordedBody | None
    requested_url: str | None
    """It differs from `url` if a script changed the address, and is None if this hop is only the
    page on which a click or a form began."""


def sent_documents(visit: Mapping[str, Any]) -> Iterator[SentDocument]:
    """Yield a visit's redirects, and then its page. `visit` has the `VISIT_COLUMNS`."""
    action, expected = visit["action"], visit["first_url"].partition("#")[0]
    hops = [Hop(*each) for each in json.loads(visit["hops"])]
    posts = [PostedDocument(*each) for each in json.loads(visit["posts"])]
    method, body = _named_by(action)
    known = body.value if body and isinstance(body.value, dict) else {}
    # In a browser, a script may take a form over, so only a recorded POST counts.
    was_rendered = bool(posts) or visit["quiet"] is not None
    if action and (
        action.startswith(("click ", "SUBMIT ")) or (was_rendered and is_form_action(action))
    ):
        method, body = "GET", None
        expected = posts[0].url if posts and not hops else None
    for url, status, location in [*hops, (visit["url"], visit["status"], None)]:
        if posts and posts[0].url == (expected or url):
            expected, media_type, outline = posts.pop(0)
            method, body = "POST", RecordedBody.of_outline(media_type, outline)
            if body and isinstance(body.value, dict):
                body.value.update({n: v for n, v in known.items() if v and body.value.get(n) == ""})
        yield SentDocument(url, status, location, method, body, expected)
        expected = location
        if not keeps_method(method, status):
            method, body = "GET", None


def _named_by(action: str | None) -> tuple[str, RecordedBody | None]:
    if call := ApiCall.from_action(action):
        value = read_body(call.media_type, call.body)
        has_body = call.media_type or call.body
        return call.method, RecordedBody(
            call.media_type or "", value, call.body
        ) if has_body else None
    if action and action.startswith("POST "):
        form = Submission.from_link(Link("form", "", None, True, action=action))
        values = {each.name: each.value for each in form.fields}
        return "POST", RecordedBody(MULTIPART if form.multipart else FORM, values)
    # Of another crawler's request, an experiment records the method alone.
    return action if action and action.isalpha() and action.isupper() else "GET", None
