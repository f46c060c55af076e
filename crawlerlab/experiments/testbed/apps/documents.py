"""Writes the documents that every application is seeded with, as JSON, to the named file.

The seed and the dates are fixed, so golden state is the same wherever and whenever it is made.
"""

import json
import random
import sys
from pathlib import Path

DOCUMENTS = 60
FIRST_DATE = 1_578_000_000  # January 2020
DAY_SECONDS = 86_400
AUTHORS = ["author1", "author2", "author3"]
TOPICS = ["rivers", "forests", "harbours", "mountains", "islands"]
WORDS = """
    amber basin bridge canal cedar channel cliff coast current delta estuary ferry field gale
    glacier granite heath inlet lagoon ledge marsh meadow moss north orchard pass pebble pine
    quarry reef ridge salt shore slope spring stone summit survey tide trail valley willow
""".split()


def documents() -> list[dict[str, object]]:
    stream = random.Random(0)

    def phrase(length: int) -> str:
        return " ".join(stream.sample(WORDS, length)).capitalize()

    titles = [f"{phrase(2)} {number + 1}" for number in range(DOCUMENTS)]
    return [
        {
            "title": title,
            "topic": stream.choice(TOPICS),
            "author": stream.choice(AUTHORS),
            "date": FIRST_DATE + number * 5 * DAY_SECONDS,
            "paragraphs": [f"{phrase(14)}. {phrase(9)}." for _ in range(stream.randint(2, 5))],
            "tags": stream.sample(WORDS[:12], 2),
            "links": stream.sample(range(DOCUMENTS), 3),
            "extra": stream.choice(["none", "none", "table", "list", "code", "quote", "footnote"]),
            "revised": stream.random() < 0.4,
            "comment": f"{phrase(8)}." if stream.random() < 0.4 else None,
        }
        for number, title in enumerate(titles)
    ]


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(documents()), encoding="utf-8")
