"""The harvest rate of a crawl with a `topic`."""

from crawlerlab.frontier.topic import RELEVANT, Topic, is_on_topic
from crawlerlab.store.reader import Run
from crawlerlab.store.totals import IS_PAGE

DEFINITION = (
    "The share of the visited HTML pages whose words have a cosine similarity of at least "
    f"{RELEVANT} to the topic."
)


def harvest_rate(run: Run) -> float | None:
    """See `DEFINITION`. None for a run without a topic, or without pages that were scored."""
    if not run.policy.topic:
        return None
    rows = run.connection.execute(
        f"SELECT value FROM feature JOIN visit ON id = visit_id WHERE name = ? AND {IS_PAGE}",
        [Topic(run.policy.topic).feature],
    )
    relevant = [is_on_topic(feature) for (feature,) in rows]
    return sum(relevant) / len(relevant) if relevant else None
