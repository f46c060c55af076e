"""Creates a classic Roundup tracker in ./tracker and fills it from documents.json."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from roundup import init, instance
from roundup.admin import AdminTool
from roundup.date import Date
from roundup.password import Password

PASSWORD = "only-on-loopback"
SETTINGS = {
    "TRACKER_NAME": "Testbed",
    "TRACKER_WEB": "http://127.0.0.1/",
    "RDBMS_BACKEND": "sqlite",
    "INDEXER": "native",  # or else it is whichever search library happens to be installed
    "MAIL_DOMAIN": "testbed.invalid",
    "MAIL_HOST": "127.0.0.1",
    "MAIL_DEBUG": "mail.log",  # with this, no mail server is ever contacted
    "PASSWORD_PBKDF2_DEFAULT_ROUNDS": "1000",
}


def add_issue(database: Any, number: int, document: dict[str, Any]) -> None:
    written = Date(datetime.fromtimestamp(document["date"], UTC))
    links = " ".join(f"issue{other + 1}" for other in document["links"])
    text = "\n\n".join([*document["paragraphs"], f"See {links}."])
    database.setCurrentUser(document["author"])

    def message(content: str) -> str:
        return str(database.msg.create(content=content, author=database.getuid(), date=written))

    messages = [message(text)]
    issue = database.issue.create(
        title=document["title"],
        priority=str(number % 5 + 1),
        keyword=[database.keyword.lookup(tag) for tag in document["tags"]],
        assignedto=database.user.lookup(f"author{number % 3 + 1}"),
        messages=messages,
    )
    database.setCurrentUser("author1")
    if document["comment"]:
        database.issue.set(issue, messages=[*messages, message(document["comment"])])
    if document["revised"]:
        database.issue.set(issue, status=database.status.lookup("resolved"))


def backdate(file: Path, documents: list[dict[str, Any]]) -> None:
    """Give each issue its document's date, since Roundup always stamps the present time."""
    with closing(sqlite3.connect(file)) as connection, connection:
        for issue, document in enumerate(documents, 1):
            stamp = f"{datetime.fromtimestamp(document['date'], UTC):%Y%m%d%H%M%S}.000"
            update = "UPDATE _issue SET _creation = ?1, _activity = ?1 WHERE id = ?2"
            connection.execute(update, (stamp, issue))
            connection.execute(
                "UPDATE issue__journal SET date = ? WHERE nodeid = ?", (stamp, issue)
            )


def main() -> None:
    documents = json.loads(Path("documents.json").read_text(encoding="utf-8"))
    home = Path("tracker").resolve()
    init.install(str(home), AdminTool().listTemplates()["classic"]["path"], SETTINGS)
    tracker = instance.open(str(home))
    tracker.init(Password(PASSWORD, config=tracker.config))
    database = tracker.open("admin")
    for name in sorted({document["author"] for document in documents}):
        password = Password(PASSWORD, config=tracker.config)
        address = f"{name}@testbed.invalid"
        database.user.create(username=name, password=password, address=address, roles="User")
    for tag in sorted({tag for document in documents for tag in document["tags"]}):
        database.keyword.create(name=tag)
    for number, document in enumerate(documents):
        add_issue(database, number, document)
    database.commit()
    database.close()
    backdate(home / "db" / "db", documents)


if __name__ == "__main__":
    main()
