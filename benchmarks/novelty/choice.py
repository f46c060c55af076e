"""What a choice costs `novelty` with 100,000 links pending: python -m benchmarks.novelty.choice

A choice is `Frontier.issue`, which picks a link and takes it out. The clock is the process's own
CPU time, so other work on the machine does not count.
"""

import random
import time
from collections.abc import Callable
from statistics import fmean, quantiles

from crawlerlab.frontier.frontier import Frontier, checked, make_observer
from crawlerlab.frontier.observation import HttpResponse
from crawlerlab.frontier.site_inputs import SiteInputs
from crawlerlab.policy import make_policy

PENDING = 100_000
CHOICES = 1_000
_LINKS_A_PAGE = 2_000

_chance = random.Random(0)


def _word(choices: int = 10**9) -> str:
    return str(_chance.randrange(choices)).translate(str.maketrans("0123456789", "ghijklmnop"))


SITES: dict[str, Callable[[], str]] = {
    "one template": lambda: f"/item/{_chance.randrange(10**9)}",
    "no two words alike": lambda: f"/{_word()}/{_word()}?{_word()}={_word()}",
    "eight facets": lambda: "/shop?" + "&".join(f"{name}={_word(20)}" for name in "stuvwxyz"),
}


def measure(strategy: str, href: Callable[[], str]) -> tuple[list[float], float]:
    """The seconds of each choice, and those of taking in one link."""
    options = {"strategy": strategy, "robots": "ignore", "max_pages": "none", "window": 1}
    policy = checked(make_policy(options))
    frontier = Frontier(policy, "http://site.localhost/", SiteInputs())
    observer = make_observer(policy)
    filling = (PENDING + CHOICES) // _LINKS_A_PAGE + 1
    choosing, settling = [], []
    for number in range(filling + CHOICES):
        start = time.process_time()
        visit = next(frontier.steps())
        choosing.append(time.process_time() - start)
        hrefs = [href() for _ in range(_LINKS_A_PAGE if number < filling else 2)]
        html = "".join(f'<p class="{_word(200)}"><a href="{each}"></a>' for each in hrefs)
        observation = observer.observe(HttpResponse(visit.url, 200, body=html.encode()))
        start = time.process_time()
        frontier.settle(observation)
        settling.append(time.process_time() - start)
    return choosing[filling:], fmean(settling[:filling]) / _LINKS_A_PAGE


if __name__ == "__main__":
    for name, href in SITES.items():
        choices, intake = measure("novelty", href)
        print(
            f"{name}: a choice takes {fmean(choices) * 1e3:.2f} ms, at the 99th percentile "
            f"{quantiles(choices, n=100)[-1] * 1e3:.2f} ms; a new link takes {intake * 1e6:.0f} µs"
        )
