"""Remembers what the link rules made of a site's pages, for replays that share those rules."""

from dataclasses import replace

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.rules import LinkRules
from crawlerlab.inputs.options import Trait
from crawlerlab.policy import Policy, options_with
from crawlerlab.replay.site import ReplayedVisit


class BatchCache:
    """Holds the batches of the latest rules, as they stand before sampling."""

    def __init__(self) -> None:
        self._rules: LinkRules | None = None
        self._key: tuple[Policy, str] | None = None
        self._batches: dict[int | None, Batch] = {}

    def __reduce__(self) -> tuple[type["BatchCache"], tuple[()]]:
        return BatchCache, ()  # rules cannot be pickled, so a spawned worker starts afresh

    def apply(self, policy: Policy, rules: LinkRules, answer: ReplayedVisit) -> Batch:
        if rules is not self._rules:
            self._adopt(policy, rules)
        if (kept := self._batches.get(answer.seq)) is None:
            kept = self._batches[answer.seq] = self._unsampled.apply(Batch.of(answer.observation))
        if policy.sample == "none":
            return Batch(answer.observation, kept.links, kept.refused)
        batch = Batch(answer.observation, dict(kept.links), dict(kept.refused))
        rules.sample(batch)
        return batch

    def _adopt(self, policy: Policy, rules: LinkRules) -> None:
        self._rules = rules
        blank = {name: getattr(Policy, name) for name in options_with(Trait.ORDER)}
        key = (replace(policy, **blank), rules.scope.home)
        if key != self._key:
            self._key, self._batches = key, {}
            self._unsampled = LinkRules(policy, rules.scope, None)
