"""Keeps clicks from logging out or reaching excluded URLs, which shows only once they are made."""

import re

from crawlerlab.fetch.messages import FetchRequest
from crawlerlab.frontier.rules import Constraints
from crawlerlab.frontier.scope import Scope
from crawlerlab.policy import Policy

_READING_METHODS = {"GET", "HEAD", "OPTIONS"}


class ClickGuard:
    def __init__(self, policy: Policy, scope: Scope) -> None:
        self._exclude = re.compile(policy.exclude) if policy.exclude else None
        self._constraints = Constraints(policy, scope.home)

    def forbids_navigation(self, url: str) -> bool:
        return self._constraints.url_refusal(url) == "excluded" or self._constraints.logs_out(url)

    def forbids_request(self, request: FetchRequest) -> bool:
        """Whether a request logs out or writes to an excluded URL. A page may read from one."""
        writes = request.method not in _READING_METHODS
        excluded = self._exclude is not None and self._exclude.search(request.url) is not None
        return (writes and excluded) or self._constraints.logs_out(request.url)
