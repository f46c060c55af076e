"""Whether a recording holds the features that a policy needs, or the bodies to derive them."""

from collections.abc import Callable, Mapping

from crawlerlab.errors import InputError
from crawlerlab.frontier.components import make_observer
from crawlerlab.frontier.topic import Topic
from crawlerlab.policy import Policy
from crawlerlab.similarity import load_measure
from crawlerlab.store.reader import IS_PAGE, Run
from crawlerlab.web.page import Page

Extractors = Mapping[str, Callable[[Page], bytes]]

_CANNOT_DERIVE = f"""
    SELECT 1 FROM visit v LEFT JOIN capture c ON c.visit_id = v.id
    WHERE {IS_PAGE} AND (c.body IS NULL OR (:screenshot AND c.screenshot IS NULL))
    AND NOT EXISTS (SELECT 1 FROM feature WHERE visit_id = v.id AND name = :name) LIMIT 1"""


def check_features(run: Run, policy: Policy) -> None:
    """Refuse a policy that needs something of a page that the run neither holds nor can derive."""
    measure = load_measure(policy.similarity)
    for name in make_observer(policy).extractors:
        screenshot = name == measure.feature and measure.needs_screenshot
        lacking = run.connection.execute(_CANNOT_DERIVE, {"name": name, "screenshot": screenshot})
        if lacking.fetchone():
            option = "similarity" if name == measure.feature else "strategy"
            if policy.topic and name == Topic(policy.topic).feature:
                option = "topic"
            raise InputError(
                f"{option}={getattr(policy, option)} needs more of each page than {run.path} "
                f"holds. Record again with -a keep_bodies=true"
                f"{' -a screenshots=true' if screenshot else ''}."
            )
