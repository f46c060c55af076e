"""Hash routes, such as `/app/#/reports`: in a browser they are addresses of their own."""

import can_ada

from crawlerlab.web.links import Link

_NO_ROUTE = {"", "/", "!", "!/"}  # where an application starts anyway, or a link that does nothing


def with_fragment(url: str, reference: str) -> str:
    """`url` with the fragment of `reference`, unless that leads nowhere."""
    fragment = reference.partition("#")[2].strip()
    if fragment in _NO_ROUTE:
        return url
    fragment = can_ada.parse(f"http://host/#{fragment.encode(errors='replace').decode()}").hash
    return f"{url}{fragment}"


def with_route(link: Link) -> Link:
    """Any other fragment is taken for a place on the page."""
    if link.url and link.kind == "a" and link.href.partition("#")[2].startswith(("/", "!")):
        return link._replace(url=with_fragment(link.url, link.href))
    return link
