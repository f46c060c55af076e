"""Random sites as graphs: {path: a list of linked paths, or the path that it redirects to}."""

from crawlerlab.frontier.observation import HttpResponse
from tests.support.sites import page, redirect


def random_graph(random, size):
    """A linked path that the graph lacks is a broken link. Redirects never chain or loop."""
    paths = ["/", *(f"/p{number}" for number in range(1, size))]
    pages = ["/", *(path for path in paths[1:] if random.random() > 0.15)]
    targets = [*paths, "/gone"]
    graph = {path: random.choices(targets, k=random.randint(0, 7)) for path in pages}
    graph["/"] = random.choices(targets, k=6)
    return graph | {path: random.choice(pages) for path in paths if path not in graph}


def routes_of(graph):
    return {
        path: redirect(to) if isinstance(to, str) else page(*to, body=f"<script>{path}</script>")
        for path, to in graph.items()
    }


def html_response(url, html):
    return HttpResponse(url, 200, {"content-type": "text/html"}, html.encode())
