"""The pipeline for the `pages`, `redirects` and `measurements` views."""

from copy import copy

from crawlerlab.items import PageItem
from crawlerlab.pipelines.base import VisitPipeline
from crawlerlab.store.visit_writer import VisitWriter


class StructurePipeline(VisitPipeline):
    """Records the visit itself, with the page's structural statistics."""

    item_class = PageItem

    @staticmethod
    def make_item(visit: VisitWriter) -> PageItem:
        nested = {name: copy(visit.page[name]) for name in ("headers", "hops", "measurements")}
        return PageItem(site=visit.site, **visit.page | nested)

    def write(self, visit: VisitWriter, item: PageItem) -> None:
        """An earlier pipeline may change the title and the measurements, unless they steer."""
        is_sound = isinstance(item.title, str | None) and isinstance(item.measurements, dict)
        if is_sound and visit.takes_edits:
            visit.page.update(title=item.title, measurements=item.measurements)
        visit.write_page()
