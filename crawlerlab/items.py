"""The items that a crawl yields: one of each kind for every visit, in the order of the visits."""

from crawlerlab.store.items import CoverageItem, LinksItem, PageItem, ScriptsItem

__all__ = ["CoverageItem", "LinksItem", "PageItem", "ScriptsItem"]
