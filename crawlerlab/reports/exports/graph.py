"""Exports the link graph as GraphML, with a node per URL and an edge per kind of reference."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from crawlerlab.analysis.tables import RunTables
from crawlerlab.reports.wording import XML_DECLARATION, counted, xml_escaped

_NODE_KEYS = {
    "url": "string",
    "site": "string",
    "status": "int",
    "depth": "int",
    "title": "string",
    "verdict": "string",
    "internal": "boolean",
}
_EDGE_KEYS = {"kind": "string", "weight": "int"}

# A node is named by its URL, so the sites of a run join up. One that was not visited has no site.
_NODES = """
SELECT url, site, n.status, depth, title,
    coalesce(verdict, iif(url IN (SELECT url FROM _judged), 'ok', 'unchecked')),
    iif(party_of(url) IN (SELECT party FROM site), 'true', 'false')
FROM (
    SELECT url, site, status, depth, title, min(preference) FROM (
        SELECT u.url, site, status, depth, title, v.id AS preference
        FROM visit v JOIN url u ON u.id = final_url_id JOIN site s ON s.id = v.site_id
        UNION ALL
        SELECT h.url, site, h.status, depth, NULL, 1e18
        FROM hop h JOIN visit v ON v.id = visit_id JOIN site s ON s.id = v.site_id
        UNION ALL
        SELECT location, NULL, NULL, NULL, NULL, 2e18 FROM hop WHERE location IS NOT NULL
        UNION ALL
        SELECT url, NULL, NULL, NULL, NULL, 2e18 FROM url WHERE id IN (
            SELECT url_id FROM reference UNION ALL SELECT url_id FROM visit
        )
    ) GROUP BY url
) n LEFT JOIN _fault USING (url)
"""


def write_graphml(tables: RunTables, _table: str | None, path: Path) -> str:
    tables.prepare("_fault", "_repeat", "_judged")
    nodes = edges = 0
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{XML_DECLARATION}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for owner, keys in (("node", _NODE_KEYS), ("edge", _EDGE_KEYS)):
            for name, kind in keys.items():
                file.write(
                    f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
                )
        file.write('<graph edgedefault="directed">\n')
        for row in tables.run.connection.execute(_NODES):
            known = ((key, v) for key, v in zip(_NODE_KEYS, row, strict=True) if v is not None)
            data = "".join(f'<data key="{key}">{xml_escaped(value)}</data>' for key, value in known)
            file.write(f'<node id="{xml_escaped(row[0])}">{data}</node>\n')
            nodes += 1
        for source, target, kind, weight in _edges(tables):
            file.write(
                f'<edge source="{source}" target="{xml_escaped(target)}">'
                f'<data key="kind">{kind}</data><data key="weight">{weight}</data></edge>\n'
            )
            edges += 1
        file.write("</graph>\n</graphml>\n")
    return f"a graph of {counted(nodes, 'node')} and {counted(edges, 'edge')}"


def _edges(tables: RunTables) -> Iterator[tuple[str, str, str, int]]:
    """Yield the edges, with the source escaped already. Visits that ended at one URL add up."""
    query = tables.run.connection.execute
    pages = (
        "SELECT url, json_group_array(visit.id) FROM visit JOIN url ON url.id = final_url_id"
        " WHERE visit.id NOT IN (SELECT visit_id FROM _repeat) GROUP BY url"
    )
    references = (
        "SELECT url, kind FROM json_each(?) CROSS JOIN link ON visit_id = value"
        " JOIN reference r ON r.id = reference_id JOIN url ON url.id = r.url_id"
    )
    for url, visit_ids in query(pages):
        source = xml_escaped(url)
        for (target, kind), weight in Counter(query(references, [visit_ids])).items():
            yield source, target, kind, weight
    for url, target in query("SELECT DISTINCT url, location FROM hop WHERE location IS NOT NULL"):
        yield xml_escaped(url), target, "redirect", 1
