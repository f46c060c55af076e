"""What a page's scripts may not do, since a click shows where it leads only once it is made."""

import re
from dataclasses import replace

from crawlerlab.fetch.messages import FetchRequest
from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.observation import Observation
from crawlerlab.frontier.rules import LinkRules
from crawlerlab.frontier.scope import Scope
from crawlerlab.policy import Policy
from crawlerlab.web.links import Link

_READING_METHODS = {"GET", "HEAD", "OPTIONS"}


class ClickGuard:
    def __init__(self, policy: Policy, scope: Scope) -> None:
        self._exclude = re.compile(policy.exclude) if policy.exclude else None
        self._rules = LinkRules(policy, scope, None)
        # A link has only its first reason, so any other rule could hide that it logs out.
        lenient = replace(
            policy, include=None, exclude=None, skip_extensions=(), queries=True, any_port=True
        )
        self._logout_rules = LinkRules(lenient, scope, None)

    def forbids_move(self, url: str) -> bool:
        return _reason(self._rules, url) == "excluded" or self._logs_out(url)

    def forbids_request(self, call: FetchRequest) -> bool:
        """A page may read from an excluded URL, as it may need the data, but not write to it."""
        writes = call.method not in _READING_METHODS
        excluded = self._exclude is not None and self._exclude.search(call.url) is not None
        return (writes and excluded) or self._logs_out(call.url)

    def _logs_out(self, url: str) -> bool:
        return _reason(self._logout_rules, url) == "logout"


def _reason(rules: LinkRules, url: str) -> str | None:
    batch = Batch(Observation(final_url=url))
    batch.add([Link("click", url, url, True)])
    rules.constrain(batch)
    return batch.refused.get(url)
