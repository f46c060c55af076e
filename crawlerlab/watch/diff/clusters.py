"""Groups a site's findings, so that one change repeated across pages is reported once."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from crawlerlab.watch.diff.comparison import Finding


def cluster(findings: Mapping[str, list[Finding]]) -> dict[tuple[str, ...], list[Finding]]:
    """From each page's findings, the findings that exactly the same pages share.

    A new footer is one cluster of all pages; a page that also changed in its own way is in a
    second cluster, alone. Each cluster is worded as on its first page.
    """
    pages_with: defaultdict[Hashable, dict[str, None]] = defaultdict(dict)
    for url, found in findings.items():
        for finding in found:
            pages_with[finding.key][url] = None
    groups = {key: tuple(pages) for key, pages in pages_with.items()}
    clusters = defaultdict(list)
    for url, found in findings.items():
        for finding in found:
            if groups[finding.key][0] == url:
                clusters[groups[finding.key]].append(finding)
    return dict(clusters)
