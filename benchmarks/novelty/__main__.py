"""Compares strategies over recordings of five real applications, to try a design in minutes.

    python -m benchmarks.novelty FOLDER

FOLDER keeps the recordings and the figures, so a second call does only what is missing. Delete its
figures.json after changing a strategy.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.novelty.crawling import RecordedApp
from benchmarks.novelty.recording import Recording
from benchmarks.novelty.tables import APPS, BASELINE, Figures, markdown
from crawlerlab.errors import CrawlerlabError

PAGES = 100
SEEDS = 10

# Its options, and whether chance has a part in it.
CONFIGURATIONS: dict[str, tuple[dict[str, object], bool]] = {
    BASELINE: ({"strategy": "rndbfs"}, True),
    "bfs": ({"strategy": "bfs"}, False),
    "dfs": ({"strategy": "dfs"}, False),
    "jaw": ({"strategy": "jaw"}, False),
    "feedex": ({"strategy": "feedex"}, False),
    "rndstate": ({"strategy": "rndstate"}, True),
    "rndbfs + dive": ({"strategy": "rndbfs", "dive": True}, True),
    "rndbfs + url_query": ({"strategy": "rndbfs", "similarity": "url_query"}, True),
    "rndbfs + shapes": ({"strategy": "rndbfs", "similarity": "shapes"}, True),
    "rndbfs + widgets": ({"strategy": "rndbfs", "similarity": "widgets"}, True),
    "novelty": ({"strategy": "novelty"}, True),
    "rndbfs, 300 pages": ({"strategy": "rndbfs", "max_pages": 300}, True),
}


def measure(app: RecordedApp, file: Path, seeds: int = SEEDS) -> Figures:
    """Add what the file lacks. Seed by seed, so that all meet the application in a like state."""
    figures: Figures = json.loads(file.read_text()) if file.exists() else {}
    for seed in range(seeds):
        for name, (options, seeded) in CONFIGURATIONS.items():
            runs = figures.setdefault(name, {}).setdefault(app.recording.app.name, [])
            if len(runs) == seed and (seeded or seed == 0):
                curve = app.crawl(app.policy(**{"max_pages": PAGES, **options}, seed=seed))
                runs.append({**curve[-1]._asdict(), "pages": len(curve)})
                file.write_text(json.dumps(figures))
                print(app.recording.app.name, name, seed, runs[-1], file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=SEEDS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in APPS:
        with Recording(name, arguments.folder) as recording:
            file = arguments.folder / "figures.json"
            replayed = measure(RecordedApp(recording), file, arguments.seeds)
    print(markdown(replayed))


if __name__ == "__main__":
    try:
        main()
    except CrawlerlabError as error:
        sys.exit(str(error))
