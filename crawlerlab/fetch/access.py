"""How a crawl gets behind a login: a saved session, a recipe, or both."""

from typing import Any

from crawlerlab.errors import InputError
from crawlerlab.fetch.client import Client
from crawlerlab.fetch.login import read_recipe
from crawlerlab.inputs.storage_state import read_storage_state
from crawlerlab.policy import Policy
from crawlerlab.web.urls import host_of


class Access:
    """Reads the files, and so raises `InputError`, before any request."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._state = read_storage_state(policy.storage_state) if policy.storage_state else None
        self.recipe = read_recipe(policy.login) if policy.login else None

    def restore(self, client: Client) -> list[dict[str, Any]]:
        """Give the client the site's own saved cookies, and return the site's local storage.

        A saved browser holds sessions of other sites too, which a crawl must not carry around.
        """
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
        if not any(client.jar) and not (origins and self._policy.render) and not self.recipe:
            remedy = "Add -a render=true." if origins else "Log in there, and save it again."
            raise InputError(
                f"The storage state {self._policy.storage_state} has no valid cookie for "
                f"{scope.party}{', only local storage' if origins else ''}. {remedy}"
            )
        return origins
