"""A recipe for a login form, and following it without a browser."""

import os
from dataclasses import dataclass, field, replace
from html import unescape
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from crawlerlab.errors import InputError, WorkError, suggest
from crawlerlab.fetch.client import Client, RedirectCheck
from crawlerlab.fetch.forms import post, read_submissions
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.inputs.toml import read_toml
from crawlerlab.web.form_fields import FormField
from crawlerlab.web.forms import Submission
from crawlerlab.web.limits import LimitError
from crawlerlab.web.page import Page
from crawlerlab.web.urls import resolve

_KEYS = ("page", "fields", "expect", "submit")
_EXAMPLE = 'page = "/login" and, under [fields], username = "me" and password = "env:PASSWORD"'


@dataclass(frozen=True)
class Recipe:
    page: str
    fields: dict[str, str] = field(repr=False)
    expect: str | None = None
    """Text that shows once logged in. Without it, the password field must have gone."""
    submit: str | None = None
    """In a browser: a CSS selector of the button, if it is not the form's first."""

    def page_url(self, client: Client) -> str:
        scope = client.target.scope
        url = resolve(self.page, scope.home)
        if not url or not scope.owns(url):
            raise InputError(f"The login page must belong to {scope.party}. Give its path there.")
        return url

    def judge(self, client: Client) -> RedirectCheck:
        """The password stays with the site. The user named the page, so robots.txt is not asked."""

        async def judge(url: str) -> str | None:
            return None if client.target.scope.owns(url) else "redirected_away"

        return judge

    async def follow(self, client: Client) -> None:
        async def send(call: FetchRequest) -> FetchResult:
            if refusal := await judge(call.url):
                return FetchResult(call.url, error=refusal)
            reply = await client.follow(call, client.jar, judge)
            client.jar = client.jar.merged(reply.cookies)
            return reply

        judge = self.judge(client)
        page = await send(FetchRequest(self.page_url(client)))
        if not page.ok:
            self.check(page)
        for form in read_submissions(page, 0):
            names = {each.name for each in form.fields} | form.checkboxes
            if self.fields.keys() <= names and form.link.action:
                self.check(await send(post(self._filled(form), page.url)))
                return
        raise self._failure(
            f"no POST form there has the fields {', '.join(self.fields)}",
            "Check their names. If a script builds the form, add -a render=true.",
        )

    def _filled(self, form: Submission) -> Submission:
        """A field that the recipe leaves out stays empty: it may be there to catch robots."""
        fields = [
            FormField(each.name, self.fields.get(each.name, "" if each.invented else each.value))
            for each in form.fields
        ]
        sent = {each.name for each in fields}
        fields += [
            FormField(name, value) for name, value in self.fields.items() if name not in sent
        ]
        return replace(form, fields=fields)

    def check(self, reply: FetchResult) -> None:
        """Raises `WorkError` unless this is the answer to a login that worked."""
        if reply.error == "browser":
            names = ", ".join(self.fields)
            raise self._failure(f"found no fields {names} with a button", "Check their names.")
        if reply.error == "redirected_away":
            remedy = "Log in by hand, and give the session with storage_state."
            raise self._failure("it leads to another site", remedy)
        if not reply.ok:
            cause = reply.error or f"status {reply.status}"
            raise self._failure(f"the answer was {cause}", "Check page and fields in the recipe.")
        try:
            shown = _shown_part(reply)
        except LimitError as error:
            raise self._failure(f"the answer was {error.reason}", "Check page.") from None
        if self.expect:
            wanted = "".join(self.expect.split())  # tags may stand between its words
            texts = shown.text(), unescape(shown.html or "")
            if not any(wanted in "".join(text.split()) for text in texts):
                raise self._failure(f"the answer lacks {self.expect!r}", "Check fields and expect.")
        elif shown.css_first("input[type=password i]"):
            raise self._failure("the answer asks for a password again", "Check the fields.")

    def _failure(self, cause: str, remedy: str) -> WorkError:
        return WorkError(f"Logging in at {self.page} failed: {cause}. {remedy}")


def _shown_part(reply: FetchResult) -> LexborHTMLParser:
    """An application holds its greeting in a script or a hidden element before anyone logs in."""
    tree = Page(reply.url, reply.body, reply.headers.get("content-type")).tree
    for node in reversed(tree.css("script, style, template, body [hidden]")):
        node.decompose()
    return tree


def read_recipe(path: str) -> Recipe:
    """Raises `InputError`, which never shows a field's value."""
    table = read_toml(path, "login recipe")
    if set(table) == {"login"} and isinstance(table["login"], dict):
        table = table["login"]
    table = {key.lower(): value for key, value in table.items()}
    for key, value in table.items():
        if key not in _KEYS:
            raise InputError(
                f"The login recipe {path} has an unknown key {key!r}. {suggest(key, _KEYS)}"
            )
        if key != "fields" and not isinstance(value, str):
            raise InputError(f"In the login recipe {path}, {key} must be text in quotes.")
    fields = table.get("fields")
    if not table.get("page", "").strip() or not fields or not isinstance(fields, dict):
        raise InputError(f"The login recipe {path} needs page and fields, such as {_EXAMPLE}.")
    values = {name: _value(path, name, value) for name, value in fields.items()}
    return Recipe(table["page"].strip(), values, table.get("expect"), table.get("submit") or None)


def _value(path: str, name: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"In the login recipe {path}, quote the name and the value of {name}.")
    if (variable := str(value).removeprefix("env:")) == str(value):
        return variable
    if variable.strip() not in os.environ:
        raise InputError(f"The login recipe {path} takes {name} from ${variable}. Set it.")
    return os.environ[variable.strip()]
