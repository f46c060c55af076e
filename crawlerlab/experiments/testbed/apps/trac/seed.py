"""Creates a Trac environment in ./trac and fills it from documents.json."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from trac.env import Environment
from trac.ticket.model import Ticket
from trac.wiki.admin import WikiAdmin
from trac.wiki.model import WikiPage

OPTIONS = [
    ("project", "name", "Testbed"),
    ("project", "url", ""),
    ("header_logo", "src", ""),
    ("trac", "database", "sqlite:db/trac.db"),
    ("timeline", "default_daysback", "36500"),
    ("timeline", "max_daysback", "-1"),
]


def add_ticket(environment: Environment, number: int, document: dict[str, Any]) -> None:
    written = datetime.fromtimestamp(document["date"], UTC)
    links = " ".join(f"#{other + 1}" for other in document["links"])
    ticket = Ticket(environment)
    ticket.populate(
        {
            "summary": document["title"],
            "reporter": document["author"],
            "description": "\n\n".join([*document["paragraphs"], f"See {links}."]),
            "keywords": " ".join(document["tags"]),
            "milestone": f"milestone{number % 4 + 1}",
            "component": f"component{number % 2 + 1}",
            "status": "new",
        }
    )
    ticket.insert(written)
    if document["revised"]:
        ticket.populate({"status": "closed", "resolution": "fixed"})
    if document["revised"] or document["comment"]:
        ticket.save_changes("author1", document["comment"], written + timedelta(hours=1))


def main() -> None:
    documents = json.loads(Path("documents.json").read_text(encoding="utf-8"))
    environment = Environment(str(Path("trac").resolve()), create=True, options=OPTIONS)
    for number, document in enumerate(documents):
        add_ticket(environment, number, document)
    wiki = WikiAdmin(environment)
    wiki.load_pages(wiki.default_pages_dir)
    home = WikiPage(environment, "WikiStart")
    home.text += "\n\n[[TicketQuery(max=5, format=table)]]\n"
    home.save("author1", "List some tickets")
    microseconds = documents[0]["date"] * 1_000_000
    environment.db_transaction("UPDATE wiki SET time = %s + version", (microseconds,))
    environment.shutdown()


if __name__ == "__main__":
    main()
