"""Each middleware applies one pure rule to a page's links. Resume and replay call the same."""

from collections.abc import AsyncIterator

from scrapy.http import Response

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.rules import LinkRules


class _RuleMiddleware:
    async def process_spider_output(
        self, response: Response, result: AsyncIterator[object]
    ) -> AsyncIterator[object]:
        async for output in result:
            if isinstance(output, Batch):
                self.apply(response.meta["exchange"].call.frontier.rules, output)
            yield output

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        raise NotImplementedError


class ScopeMiddleware(_RuleMiddleware):
    """Drops links outside `scope`."""

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        rules.keep_in_scope(batch)


class AscentMiddleware(_RuleMiddleware):
    """With `ascend`, adds the folders above each URL."""

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        rules.ascend(batch)


class ConstraintsMiddleware(_RuleMiddleware):
    """Applies `include`, `exclude`, `skip_extensions`, `queries` and `any_port`; stops traps."""

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        rules.constrain(batch)


class SamplingMiddleware(_RuleMiddleware):
    """Applies `sample` to the links that are left."""

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        rules.sample(batch)
