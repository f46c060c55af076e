"""A page's forms, filled in. Each submit button of each form is one link.

A GET form is a link to its URL. A POST form is a link with an action, such as
`POST token&email=fern%40example.com`. A bare name there is a value that only the page knows: it
may be a secret or change with each session, so it is read afresh when the form is sent.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple
from urllib.parse import quote_plus, unquote_plus

from selectolax.lexbor import LexborNode

from crawlerlab.web.domains import party_of
from crawlerlab.web.form_values import suitable_value
from crawlerlab.web.links import MAX_TEXT_LENGTH, Link
from crawlerlab.web.page import Page
from crawlerlab.web.urls import is_web, resolve

MAX_FORMS = 200
MAX_BUTTONS = 10
MAX_FIELDS = 1_000
"""Of a page, of a form and of a form. The rest are left out."""

_CONTROLS = "input, select, textarea, button"
_TOKEN_NAME = re.compile(
    r"[cx]srf|token|nonce|sectok|sess|(?<![a-z])sid|secret|signature|state|verif|stamp|form_?key",
    re.IGNORECASE,
)
_RANDOM_LOOKING = re.compile(r"\d{8}|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8}|[a-z]{24}", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"(?![a-f]{6})[a-z][a-z_-]{0,19}")
_BOUNDARY = "crawlerlab-form-boundary-7d1c4e"


class Field(NamedTuple):
    name: str
    value: str
    withheld: bool = False
    """Whether the value stays out of the link."""
    control: int | None = None
    """Which of the document's controls gets this value, if we chose it."""
    invented: bool = False
    is_file: bool = False


@dataclass(frozen=True)
class Submission:
    link: Link
    fields: list[Field] = field(repr=False)
    multipart: bool = False
    encoding: str = "utf-8"
    form: int = 0
    button: int | None = None
    """Positions among the document's forms and controls."""

    @classmethod
    def from_link(cls, link: Link) -> "Submission":
        """As much of a POST as its action tells."""
        pairs = (pair.partition("=") for pair in (link.action or "").split(" ")[-1].split("&"))
        fields = [Field(unquote_plus(n), unquote_plus(v), not mark) for n, mark, v in pairs if n]
        return cls(link, fields, " multipart " in (link.action or ""))

    def encode(self) -> tuple[str, bytes]:
        """The content type and the body of a POST."""
        if not self.multipart:
            return "application/x-www-form-urlencoded", _query(self.fields, self.encoding).encode()
        parts = []
        for each in self.fields:
            name = each.name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")
            file = '; filename=""\r\nContent-Type: application/octet-stream' * each.is_file
            head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{file}'
            parts.append(f"{head}\r\n\r\n{each.value}\r\n")
        body = f"{''.join(parts)}--{_BOUNDARY}--\r\n".encode(self.encoding, "xmlcharrefreplace")
        return f"multipart/form-data; boundary={_BOUNDARY}", body


def is_form_action(action: str | None) -> bool:
    return action is not None and action.startswith(("POST ", "SUBMIT "))


def form_links(page: Page, forms: str, seed: int) -> list[Link]:
    """`forms` is `get` or `all`."""
    links = [submission.link for submission in submissions(page, seed, scripted=forms == "all")]
    return links if forms == "all" else [link for link in links if not link.action]


def submissions(page: Page, seed: int, *, scripted: bool = True) -> Iterator[Submission]:
    """`scripted`: leave a form without a target to the page's scripts, which may change data."""
    for number, (form, controls) in enumerate(_forms(page)):
        fields = list(_fill(controls, seed))
        buttons = [(n, node) for n, node in controls if _kind(node) in {"submit", "image"}]
        for position, button in buttons[:MAX_BUTTONS] or [(None, None)]:
            pressed = fields + (_button_fields(button) if button else [])
            if target := _link(page, form, button, pressed, scripted and page.is_scripted(form)):
                yield Submission(target[0], pressed, target[1], _encoding(page), number, position)


def _forms(page: Page) -> list[tuple[LexborNode, list[tuple[int, LexborNode]]]]:
    """Each form with its enabled controls, and their positions in the document."""
    forms = page.tree.tags("form")[:MAX_FORMS]
    if not forms:
        return []
    by_id = {form.attributes.get("id") or None: n for n, form in reversed(list(enumerate(forms)))}
    inside = {node.mem_id: n for n, form in enumerate(forms) for node in form.css(_CONTROLS)}
    disabled = {node.mem_id for node in page.tree.css("[disabled], fieldset[disabled] *")}
    controls: list[list[tuple[int, LexborNode]]] = [[] for _ in forms]
    for position, node in enumerate(page.tree.css(f":is({_CONTROLS})")):
        named = node.attributes.get("form")
        owner = by_id.get(named) if named else inside.get(node.mem_id)
        if owner is not None and node.mem_id not in disabled and len(controls[owner]) < MAX_FIELDS:
            controls[owner].append((position, node))
    return list(zip(forms, controls, strict=True))


def _kind(node: LexborNode) -> str:
    kind = (node.attributes.get("type") or "").strip().lower()
    if node.tag == "button":
        return kind if kind in {"button", "reset"} else "submit"
    return kind or "text" if node.tag == "input" else node.tag or ""


def _fill(controls: list[tuple[int, LexborNode]], seed: int) -> Iterator[Field]:
    """What the page has filled in stays, and the rest gets a seeded value."""
    radios: dict[str, list[tuple[int, LexborNode]]] = {}
    for position, node in controls:
        if _kind(node) == "radio":
            radios.setdefault(node.attributes.get("name") or "", []).append((position, node))
    ticked = {
        next(
            (position for position, node in group if "checked" in node.attributes),
            Random(f"{seed} {name}").choice(group)[0],
        )
        for name, group in radios.items()
    }
    for position, node in controls:
        kind, attributes = _kind(node), node.attributes
        name = attributes.get("name") or ""
        value = (node.text() if kind == "textarea" else attributes.get("value")) or ""
        if kind in {"submit", "image", "button", "reset"}:
            continue
        if kind in {"checkbox", "radio"}:
            if position in ticked or (
                kind == "checkbox" and {"checked", "required"} & {*attributes}
            ):
                yield Field(name, value if "value" in attributes else "on", control=position)
        elif kind == "select":
            yield from (Field(name, v, control=position) for v in _options(node, f"{seed} {name}"))
        elif kind == "file":
            yield Field(name, "", is_file=True)
        elif kind == "hidden" or value or "readonly" in attributes:
            plain = (
                kind == "hidden" and _PLAIN_WORD.fullmatch(value) and not _TOKEN_NAME.search(name)
            )
            value = "" if kind == "password" else re.sub(r"\r?\n|\r", "\r\n", value)
            yield Field(name, value, withheld=not plain)
        else:
            yield Field(name, suitable_value(kind, attributes, seed), False, position, True)


def _options(select: LexborNode, seed: str) -> list[str]:
    """The selected values, or a seeded one where that would be none or an empty prompt."""
    values, selected = [], []
    for option in select.css("option:not([disabled])"):
        attributes = option.attributes
        value = attributes["value"] if "value" in attributes else " ".join(option.text().split())
        values += [value] if value else []
        selected += [value] if value and "selected" in attributes else []
    if selected:
        return selected if "multiple" in select.attributes else selected[-1:]
    return [Random(seed).choice(values)] if values else []


def _button_fields(button: LexborNode) -> list[Field]:
    name = button.attributes.get("name") or ""
    if _kind(button) == "image":
        return [Field(f"{name}.{axis}".lstrip("."), "1") for axis in "xy"]
    return [Field(name, button.attributes.get("value") or "")]


def _link(
    page: Page, form: LexborNode, button: LexborNode | None, fields: list[Field], scripted: bool
) -> tuple[Link, bool] | None:
    """The link, and whether it is sent as multipart."""
    own = button.attributes if button else {}
    href, method, enctype = (
        own.get(f"form{name}") or form.attributes.get(name) or ""
        for name in ("action", "method", "enctype")
    )
    method = method.strip().upper()
    url = resolve(href, page.base_url, page.encoding) if href.strip() else resolve(page.url)
    if method == "DIALOG" or not url or not is_web(url):
        return None
    multipart = method == "POST" and enctype.strip().lower() == "multipart/form-data"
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
        kept = [each for each in fields if not (each.withheld and _is_token(each))]
        url = f"{url.partition('?')[0]}?{_query(kept, _encoding(page))}"
    label = (button.text().strip() if button else "") or own.get("value") or own.get("alt") or ""
    text = " ".join(label.split())[:MAX_TEXT_LENGTH]
    return Link("form", href, url, party_of(url) == page.party, text, None, action), multipart


def _is_token(field: Field) -> bool:
    return bool(_TOKEN_NAME.search(field.name) or _RANDOM_LOOKING.search(field.value[:200]))


def _encoding(page: Page) -> str:
    return "utf-8" if page.encoding.startswith("utf") else page.encoding


def _query(fields: list[Field], encoding: str) -> str:
    def escape(text: str) -> str:
        return quote_plus(text, "*", encoding, "xmlcharrefreplace")

    return "&".join(f"{escape(each.name)}={escape(each.value)}" for each in fields if each.name)
