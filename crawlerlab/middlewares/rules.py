"""The four link rules that every crawl has, in the order in which a page's links meet them."""

from crawlerlab.frontier.batch import Batch
from crawlerlab.frontier.rules import LinkRule, LinkRules, folders_above
from crawlerlab.web.links import Link


class ScopeMiddleware(LinkRule):
    """Drops links outside `scope`. External links just leave, and the site's own get a reason."""

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        scope = rules.scope
        is_wanted = scope.contains if scope.kind == "all" else scope.owns
        # An earlier rule may have refused an external link, which needs no reason.
        batch.refused = {key: why for key, why in batch.refused.items() if is_wanted(key)}
        if scope.kind == "all":
            batch.links = {key: link for key, link in batch.links.items() if scope.contains(key)}
            return
        batch.links = {key: link for key, link in batch.links.items() if link.internal}
        if scope.kind != "domain":
            batch.refuse(lambda link: None if scope.contains(link.url or "") else "scope")


class AscentMiddleware(LinkRule):
    """Adds the folders above each link and above the page itself: Cothey's path ascent."""

    tests_starts = False

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        if not rules.policy.ascend or batch.observation.elements is None:
            return
        urls = [*(link.url or "" for link in batch.links.values()), batch.observation.final_url]
        folders = dict.fromkeys(folder for url in urls for folder in folders_above(url))
        batch.add(
            Link("ascent", folder, folder, rules.scope.owns(folder))
            for folder in folders
            if rules.scope.contains(folder)
        )


class ConstraintsMiddleware(LinkRule):
    """Applies `include`, `exclude` and their like, stops traps, and obeys a page's nofollow."""

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        rules.constraints.apply(batch)
        if batch.observation.nofollow and rules.policy.robots != "ignore":
            batch.refuse(lambda link: "robots")


class SamplingMiddleware(LinkRule):
    """Applies `sample` to the links that are left."""

    tests_starts = False

    def apply(self, rules: LinkRules, batch: Batch) -> None:
        if rules.sampler:
            kept = set(rules.sampler.select(list(batch.links.values())))
            batch.refuse(lambda link: None if link in kept else "sampled")
