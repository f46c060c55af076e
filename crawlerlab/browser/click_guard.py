"""What a page's scripts may not do, since a click shows where it leads only once it is made."""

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

    def forbids_move(self, url: str) -> bool:
        return self._constraints.url_refusal(url) == "excluded" or self._constraints.logs_out(url)

    def forbids_request(self, call: FetchRequest) -> bool:
        """A page may read from an excluded URL, as it may need the data, but not write to it."""
        writes = call.method not in _READING_METHODS
        excluded = self._exclude is not None and self._exclude.search(call.url) is not None
        return (writes and excluded) or self._constraints.logs_out(call.url)
