"""Gets a crawl behind a login, by a recipe for the login form or by a saved session."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from html import unescape
from typing import Any, Self, TypeVar

from crawlerlab.errors import InputError, WorkError, suggest
from crawlerlab.fetch.client import Client, RedirectCheck
from crawlerlab.fetch.forms import page_maker, post, read_submissions
from crawlerlab.fetch.messages import FetchRequest, FetchResult
from crawlerlab.inputs.storage_state import read_storage_state
from crawlerlab.inputs.toml import read_toml
from crawlerlab.inputs.values import credential
from crawlerlab.isolation import isolated_blocking
from crawlerlab.policy import Policy
from crawlerlab.web.domains import party_of
from crawlerlab.web.form_fields import FilledField
from crawlerlab.web.forms import Submission
from crawlerlab.web.limits import LimitError
from crawlerlab.web.masking import Secrets, secrets_in
from crawlerlab.web.page import Page
from crawlerlab.web.urls import host_of, resolve

T = TypeVar("T")

_KEYS = ("page", "fields", "expect", "submit")
_SECRET_FIELD = re.compile(
    r"pass|pw|secret|token|key|pin\b|otp|kennwort|senha|contrase", re.IGNORECASE
)
_EXAMPLE = 'page = "/login" and, under [fields], username = "me" and password = "env:PASSWORD"'


@dataclass(frozen=True)
class LoginRecipe:
    """Says which form to fill in, with what, and how to tell that it worked."""

    page: str
    fields: dict[str, str] = field(repr=False)
    expect: str | None = None
    """This text shows once logged in. Without it, the password field must have gone."""
    submit: str | None = None
    """In a browser, this CSS selector finds the button, if it is not the form's first."""

    def page_url(self, client: Client) -> str:
        scope = client.target.scope
        url = resolve(self.page, scope.home)
        if not url or not scope.owns(url):
            raise InputError(f"The login page must belong to {scope.party}. Give its path there.")
        return url

    def with_secrets(self, place: str) -> Self:
        """Fill in the environment variables that the fields name. `place` begins an error."""
        fields = {}
        for name, value in self.fields.items():
            try:
                fields[name] = credential(value)
            except ValueError as error:
                raise InputError(f"{place}fields.{name} {error}") from None
        return replace(self, fields=fields)

    def redirect_check(self, client: Client) -> RedirectCheck:
        """Keep the password with the site. The user named the page, so robots.txt is not asked."""

        async def check(url: str) -> str | None:
            return None if client.target.scope.owns(url) else "redirected_away"

        return check

    async def follow(self, client: Client) -> None:
        """Log in without a browser, and leave the session's cookies with the client."""
        check = self.redirect_check(client)

        async def send(request: FetchRequest) -> FetchResult:
            if refusal := await check(request.url):
                return FetchResult(request.url, error=refusal)
            result = await client.follow(request, client.jar, check)
            client.jar = client.jar.merged(result.cookies)
            return result

        page = await send(FetchRequest(self.page_url(client)))
        answer = await send(await asyncio.to_thread(self.request_for, page))
        await asyncio.to_thread(self.check, answer)

    def request_for(self, page: FetchResult, *, add_fields: bool = False) -> FetchRequest:
        """Fill in the page's login form. With `add_fields`, it need have only one of our fields."""
        if not page.ok:
            self.check(page)
        for form in self._read(page, partial(read_submissions, page_maker(page), 0)):
            missing = self.fields.keys() - {each.name for each in form.fields} - form.checkboxes
            if form.link.action and len(missing) < (len(self.fields) if add_fields else 1):
                return post(self._filled(form), page.url)
        raise self._failure(
            f"no POST form there has the fields {', '.join(self.fields)}",
            "Check their names. If a script builds the form, log in with -a render=true.",
        )

    def _filled(self, form: Submission) -> Submission:
        """A field that the recipe leaves out stays empty: it may be there to catch robots."""
        fields = [
            FilledField(each.name, self.fields.get(each.name, "" if each.invented else each.value))
            for each in form.fields
        ]
        sent = {each.name for each in fields}
        fields += [
            FilledField(name, value) for name, value in self.fields.items() if name not in sent
        ]
        return replace(form, fields=fields)

    def check(self, result: FetchResult) -> None:
        """Raise `WorkError` unless this is the answer to a login that worked."""
        if result.error == "browser":
            names = ", ".join(self.fields)
            raise self._failure(f"found no fields {names} with a button", "Check their names.")
        if result.error == "redirected_away":
            remedy = "Log in by hand, and give the session with storage_state."
            raise self._failure("it leads to another site", remedy)
        if not result.ok:
            cause = result.error or f"status {result.status}"
            raise self._failure(f"the answer was {cause}", "Check page and fields in the recipe.")
        if not self._read(result, partial(_shows_success, page_maker(result), self.expect)):
            if self.expect:
                raise self._failure(f"the answer lacks {self.expect!r}", "Check fields and expect.")
            raise self._failure("the answer asks for a password again", "Check the fields.")

    def _read(self, result: FetchResult, work: Callable[[], T]) -> T:
        try:
            return isolated_blocking(work, party_of(result.url), len(result.body))
        except LimitError as error:
            raise self._failure(f"the answer was {error.reason}", "Check page.") from None

    def _failure(self, cause: str, remedy: str) -> WorkError:
        return WorkError(f"Logging in at {self.page} failed: {cause}. {remedy}")


def _shows_success(make_page: Callable[[], Page], expect: str | None) -> bool:
    """Judge a page without its scripts and hidden parts, which may greet before anyone logs in."""
    tree = make_page().tree
    for node in reversed(tree.css("script, style, template, body [hidden]")):
        node.decompose()
    if not expect:
        return tree.css_first("input[type=password i]") is None
    wanted = "".join(expect.split())  # tags may stand between its words
    texts = tree.text(), unescape(tree.html or "")
    return any(wanted in "".join(text.split()) for text in texts)


def read_recipe(path: str) -> LoginRecipe:
    """Read a login recipe. An error never shows a field's value."""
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
    for name, value in fields.items():
        if type(value) not in (str, int):
            raise InputError(f"In the login recipe {path}, quote the name and the value of {name}.")
    values = {name: str(value) for name, value in fields.items()}
    submit = table.get("submit") or None
    recipe = LoginRecipe(table["page"].strip(), values, table.get("expect"), submit)
    return recipe.with_secrets(f"In the login recipe {path}, ")


class Access:
    """Holds a crawl's saved session and login recipe, which are read before any request."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._state = read_storage_state(policy.storage_state) if policy.storage_state else None
        self.recipe = read_recipe(policy.login) if policy.login else None

    def restore(self, client: Client) -> list[dict[str, Any]]:
        """Give the client the site's own saved cookies, and return the site's local storage.

        A saved browser holds sessions of other sites too, which a crawl must not carry around.
        """
        if self.recipe:
            fields = self.recipe.fields.items()
            client.target.secrets += Secrets(
                each for each in fields if _SECRET_FIELD.search(each[0])
            )
        if self._state is None:
            return []
        scope = client.target.scope
        cookies = [
            cookie
            for cookie in self._state.cookies
            if cookie.domain == host_of(scope.home)
            or f".{cookie.domain}".endswith(f".{scope.party}")
        ]
        origins = [row for row in self._state.origins if scope.owns(row["origin"])]
        client.jar = client.jar.merged(cookies)
        client.target.secrets += Secrets(secrets_in(("Cookie", cookie.pair) for cookie in cookies))
        if not any(client.jar) and not (origins and self._policy.render) and not self.recipe:
            remedy = "Add -a render=true." if origins else "Log in there, and save it again."
            raise InputError(
                f"The storage state {self._policy.storage_state} has no valid cookie for "
                f"{scope.party}{', only local storage' if origins else ''}. {remedy}"
            )
        return origins
