"""Tells when an application has refused a form, and fills it in again by what the answer says."""

import re

from selectolax.lexbor import LexborNode

from crawlerlab.web.form_fields import LAST_ATTEMPT, Attempt
from crawlerlab.web.forms import Submission, attempt_of, closest, is_form_action, submissions
from crawlerlab.web.labels import words_of
from crawlerlab.web.links import Link
from crawlerlab.web.page import Page

REFUSING_STATUSES = frozenset({400, 406, 409, 413, 415, 422})

_MOST_MESSAGES = 20
_MARKED = "[role=alert], [class*=error i], [class*=invalid i], [class*=danger], [id*=error i]"
_HIDDEN = re.compile(r"display:\s*none|(?<![\w-])(hidden|d-none)(?![\w-])")
_COMPLAINT = re.compile(
    r"\b(error|invalid|not valid|must|is required|already|taken|try again|too (short|long|weak)"
    r"|wrong|incorrect|refused|rejected|not allowed|do(es)? not match)\b",
    re.IGNORECASE,
)


def next_try(
    sent: Link, reply: Page, before: Page | None, seed: int, *, refused: bool
) -> Link | None:
    """Return the link for another try at a form, or None if it was accepted or is not worth one.

    `refused` means that the status said so. Otherwise the reply must show the form again, with a
    complaint that its page did not have `before`.
    """
    number = attempt_of(sent.action) + 1
    standing = set(map(words_of, _complaints(before))) if before else set()
    messages = [node for node in _complaints(reply) if words_of(node) not in standing]
    if number > LAST_ATTEMPT or not (refused or messages):
        return None
    fields = Submission.from_link(sent).fields
    attempt = Attempt(number, frozenset(f.name for f in fields if not f.withheld), messages)
    again = closest(submissions(reply, seed, attempt=attempt), sent)
    if again is None and refused and before:
        again = closest(submissions(before, seed, attempt=attempt), sent)
    if again is None or all(field.control is None for field in again.fields):
        return None
    return again.link._replace(url=sent.url)


def is_echo(link: Link, sent: Link) -> bool:
    """Tell whether a link is the form that was just sent, with whatever values."""
    if not (is_form_action(link.action) and (link.url, link.text) == (sent.url, sent.text)):
        return False
    ours, theirs = ({f.name for f in Submission.from_link(each).fields} for each in (sent, link))
    return ours == theirs


def _complaints(page: Page) -> list[LexborNode]:
    """List the short texts that are marked as errors, or read like one."""
    marked = page.tree.css(_MARKED)
    plain = page.tree.css(":is(p, li, span, div, strong, b, em, small, h1, h2, h3, td, body)")
    worded = [n for n in plain if len(t := n.text(deep=False)) < 200 and _COMPLAINT.search(t)]
    found = {node.mem_id: node for node in (*marked, *worded)}.values()
    return [node for node in found if _is_shown(node) and words_of(node)][:_MOST_MESSAGES]


def _is_shown(node: LexborNode) -> bool:
    own = node.attributes
    return "hidden" not in own and not _HIDDEN.search(f"{own.get('style')} {own.get('class')}")
