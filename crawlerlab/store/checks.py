"""Lists the link targets of a run that are still to be checked, and stores their verdicts."""

from collections.abc import Iterator

from crawlerlab.store.format import now
from crawlerlab.store.writer import RunWriter
from crawlerlab.web.domains import party_of

_TARGETS_AT_A_TIME = 200

# A resource is embedded, not followed, so a visit tells nothing of it unless it is linked too.
_UNCHECKED = """
    INSERT OR IGNORE INTO temp.unchecked
    SELECT party_of(url), url, internal FROM reference JOIN url ON url.id = url_id
    WHERE (url GLOB 'http://*' OR url GLOB 'https://*') AND action IS NULL
    AND CASE WHEN internal THEN :resources AND kind NOT IN ('a', 'area', 'frame', 'iframe', 'form')
        ELSE :external AND coalesce(rel, '') NOT IN ('preconnect', 'dns-prefetch') END
    AND url NOT IN (SELECT url FROM target_check) AND url_id NOT IN (SELECT url_id FROM visit)
    UNION ALL
    SELECT party_of(location), location, 0 FROM visit CROSS JOIN hop ON visit_id = visit.id
    WHERE :external AND error = 'redirected_away' AND location NOT IN (SELECT url FROM target_check)
    AND position = (SELECT max(position) FROM hop WHERE visit_id = visit.id)"""


class CheckList:
    def __init__(self, run: RunWriter, *, external: bool, resources: bool) -> None:
        self._run = run
        with run.writing() as connection:
            connection.create_function("party_of", 1, party_of, deterministic=True)
            connection.execute(
                "CREATE TEMP TABLE unchecked (party, url, internal, PRIMARY KEY (party, url))"
                " WITHOUT ROWID"
            )
            wanted = {"external": external, "resources": resources}
            self.total = connection.execute(_UNCHECKED, wanted).rowcount
        self.done = 0

    def parties(self) -> list[str]:
        """Return the parties with the most targets first, since they take longest."""
        sql = "SELECT party FROM temp.unchecked GROUP BY party ORDER BY count(*) DESC"
        return [party for (party,) in self._run.connection.execute(sql)]

    def targets(self, party: str) -> Iterator[tuple[str, bool]]:
        """Yield each URL, and whether it is internal to the site that refers to it."""
        url = ""
        while rows := self._run.connection.execute(
            "SELECT url, internal FROM temp.unchecked WHERE party = ? AND url > ?"
            " ORDER BY url LIMIT ?",
            (party, url, _TARGETS_AT_A_TIME),
        ).fetchall():
            for url, internal in rows:
                yield url, bool(internal)

    def record(
        self, url: str, verdict: str, status: int | None, error: str | None, final_url: str | None
    ) -> None:
        with self._run.writing() as connection:
            connection.execute(
                "INSERT INTO target_check VALUES (?, ?, ?, ?, ?, ?)",
                (url, verdict, status, error, final_url, now()),
            )
        self.done += 1
