"""A page's forms, filled in. Each submit button of each form is one link.

A GET form is a link to its URL. A POST form is a link with an action, such as
`POST token&email=fern%40example.com`. A bare name there is a value that only the page knows: it
may be a secret or change with each session, so it is read afresh when the form is sent.
Another try after a refusal has its number too, as in `POST retry1 token&email=...`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from urllib.parse import quote_plus, unquote_plus

from selectolax.lexbor import LexborNode

from crawlerlab.web.calls import FORM, MULTIPART
from crawlerlab.web.domains import party_of
from crawlerlab.web.form_fields import Attempt, FilledField, button_fields, fill, is_token, kind_of
from crawlerlab.web.labels import Labels
from crawlerlab.web.links import Link, link_text
from crawlerlab.web.page import Page
from crawlerlab.web.urls import is_web, path_of, resolve

# Whatever is past these limits is left out.
MAX_FORMS = 200  # in a page
MAX_BUTTONS = 10  # in a form
MAX_FIELDS = 1_000  # in a form

_CONTROLS = "input, select, textarea, button"
_RETRY = re.compile(r"(?:POST|SUBMIT) retry(\d) ")
_FIRST_ATTEMPT = Attempt()
_BOUNDARY = "crawlerlab-form-boundary-7d1c4e"


@dataclass(frozen=True)
class Submission:
    """A filled-in form, as one of its buttons would send it."""

    link: Link
    fields: list[FilledField] = field(repr=False)
    encoding: str = "utf-8"
    form: int = 0
    button: int | None = None
    """The button's position among the document's controls, as `form` is among its forms."""
    checkboxes: frozenset[str] = frozenset()
    """The names of the form's checkboxes, whether ticked or not."""

    @classmethod
    def from_link(cls, link: Link) -> "Submission":
        """Rebuild as much of a POST as the link's action records."""
        pairs = (pair.partition("=") for pair in (link.action or "").split(" ")[-1].split("&"))
        fields = [
            FilledField(unquote_plus(n), unquote_plus(v), not mark) for n, mark, v in pairs if n
        ]
        return cls(link, fields)

    @property
    def multipart(self) -> bool:
        return " multipart " in (self.link.action or "")

    def encode(self) -> tuple[str, bytes]:
        """Return the content type and the body of a POST."""
        if not self.multipart:
            return FORM, _query(self.fields, self.encoding).encode()
        body = b"".join(map(self._part, self.fields)) + f"--{_BOUNDARY}--\r\n".encode()
        return f"{MULTIPART}; boundary={_BOUNDARY}", body

    def _part(self, each: FilledField) -> bytes:
        name = each.name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")
        head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"'
        if file := each.upload:
            head += f'; filename="{file.filename}"\r\nContent-Type: {file.media_type}'
        text = f"{head}\r\n\r\n{each.value}".encode(self.encoding, "xmlcharrefreplace")
        return text + (file.body if file else b"") + b"\r\n"

    def with_values_of(self, link: Link) -> "Submission":
        """Put the values that a link records in place of those that were invented just now."""
        values = {f.name: f.value for f in Submission.from_link(link).fields if not f.withheld}
        fields = [
            each._replace(value=values.get(each.name, each.value)) if each.invented else each
            for each in self.fields
        ]
        return replace(self, fields=fields)


def attempt_of(action: str | None) -> int:
    """Return how many times a submission was refused before."""
    return int(found[1]) if (found := _RETRY.match(action or "")) else 0


def closest(offered: Iterable[Submission], link: Link) -> Submission | None:
    """Find a link's form among a page's, though its values, tokens or a few fields may differ."""
    names = {each.name for each in Submission.from_link(link).fields}

    def likeness(each: Submission) -> tuple[float, bool, bool]:
        own = {field.name for field in each.fields if field.name}
        either = (own | names) - each.checkboxes  # a retry ticks more of them
        shared = len(own & names & either) / len(either) if either else 1
        same_path = path_of(each.link.url or "") == path_of(link.url or "")
        is_alike = shared >= 0.5 and each.link.action and link.text in {each.link.text, ""}
        score = 1 + same_path + shared if is_alike else 0
        return score, each.link.url == link.url, each.link.action == link.action

    best = max(offered, key=likeness, default=None)
    return best if best and likeness(best)[0] else None


def is_form_action(action: str | None) -> bool:
    return action is not None and action.startswith(("POST ", "SUBMIT "))


def form_links(page: Page, forms: str, seed: int) -> list[Link]:
    """Return a link for each submission: all of them if `forms` is `all`, or else those by GET."""
    links = [submission.link for submission in submissions(page, seed, scripted=forms == "all")]
    return links if forms == "all" else [link for link in links if not link.action]


def submissions(
    page: Page, seed: int, *, scripted: bool = True, attempt: Attempt = _FIRST_ATTEMPT
) -> Iterator[Submission]:
    """Yield each way to send each form. With `scripted`, scripts handle those without a target."""
    if not (forms := _forms(page)):
        return
    labels = Labels(page.tree)
    for number, (form, controls) in enumerate(forms):
        fields = list(fill(controls, seed, labels, attempt))
        has_target = (form.attributes.get("action") or "").strip() not in {"", "#"}
        by_script = scripted and page.rendered and not has_target
        checkboxes = frozenset(
            node.attributes.get("name") or "" for _, node in controls if kind_of(node) == "checkbox"
        )
        buttons: list[tuple[int | None, LexborNode | None]]
        buttons = [(n, node) for n, node in controls if kind_of(node) in {"submit", "image"}]
        for position, button in buttons[:MAX_BUTTONS] or [(None, None)]:
            pressed = fields + (button_fields(button) if button else [])
            if link := _link(page, form, button, pressed, by_script):
                if link.action and attempt.number:
                    action = link.action.replace(" ", f" retry{attempt.number} ", 1)
                    link = link._replace(action=action)
                yield Submission(link, pressed, _encoding(page), number, position, checkboxes)


def _forms(page: Page) -> list[tuple[LexborNode, list[tuple[int, LexborNode]]]]:
    """List each form with its enabled controls, and their positions in the document."""
    forms = page.tree.tags("form")[:MAX_FORMS]
    if not forms:
        return []
    by_id = {form.attributes.get("id") or None: n for n, form in reversed(list(enumerate(forms)))}
    inside = {
        node.mem_id: n
        for n, form in enumerate(forms)
        for node in form.css(_CONTROLS) or _beside_in_table(form)
    }
    disabled = {node.mem_id for node in page.tree.css("[disabled], fieldset[disabled] *")}
    controls: list[list[tuple[int, LexborNode]]] = [[] for _ in forms]
    for position, node in enumerate(page.tree.css(f":is({_CONTROLS})")):
        named = node.attributes.get("form")
        owner = by_id.get(named) if named else inside.get(node.mem_id)
        if owner is not None and node.mem_id not in disabled and len(controls[owner]) < MAX_FIELDS:
            controls[owner].append((position, node))
    return list(zip(forms, controls, strict=True))


def _beside_in_table(form: LexborNode) -> Iterator[LexborNode]:
    """`<table><form><tr>` parses to an empty form, yet it owns the controls that follow it.

    The tree does not show where it ended, so it reaches to the next form or the table's end.
    """
    table = form.parent
    while table is not None and table.tag in {"tr", "tbody", "thead", "tfoot"}:
        table = table.parent
    if table is not None and table.tag == "table":
        nodes = table.css(f":is(form, {_CONTROLS})")
        start = [node.mem_id for node in nodes].index(form.mem_id) + 1
        yield from takewhile(lambda node: node.tag != "form", nodes[start:])


def _link(
    page: Page,
    form: LexborNode,
    button: LexborNode | None,
    fields: list[FilledField],
    scripted: bool,
) -> Link | None:
    """Return a submission's link, or None if it sends no request."""
    own = button.attributes if button else {}
    href, method, enctype = (
        own.get(f"form{name}") or form.attributes.get(name) or ""
        for name in ("action", "method", "enctype")
    )
    method = method.strip().upper()
    url = resolve(href, page.base_url, page.encoding) if href.strip() else resolve(page.url)
    if method == "DIALOG" or not url or not is_web(url):
        return None
    multipart = method == "POST" and enctype.strip().lower() == MULTIPART
    action = None
    if method == "POST" or scripted:
        pairs = (
            _query([each], "utf-8") if not each.withheld else quote_plus(each.name)
            for each in fields
            if each.name
        )
        verb = "POST" if method == "POST" else "SUBMIT"
        action = f"{verb} {'multipart ' * multipart}{'&'.join(pairs) or '&'}"
    else:
        kept = [each for each in fields if not (each.withheld and is_token(each))]
        url = f"{url.partition('?')[0]}?{_query(kept, _encoding(page))}"
    text = link_text(_label(button)) if button else ""
    return Link("form", href, url, party_of(url) == page.party, text, None, action)


def _label(button: LexborNode) -> str:
    """Return a button's first label that has letters, since a logout is known by its words."""
    icon = button.css_first("img[alt]")
    written = map(button.attributes.get, ("value", "aria-label", "title", "alt"))
    candidates = [button.text(), *written, icon.attributes["alt"] if icon else None]
    labels = [label for label in candidates if label and label.strip()] or [""]
    return next((label for label in labels if any(map(str.isalpha, label))), labels[0])


def _encoding(page: Page) -> str:
    return "utf-8" if page.encoding.startswith("utf") else page.encoding


def _query(fields: list[FilledField], encoding: str) -> str:
    def escape(text: str) -> str:
        return quote_plus(text, "*", encoding, "xmlcharrefreplace")

    return "&".join(f"{escape(each.name)}={escape(each.value)}" for each in fields if each.name)
