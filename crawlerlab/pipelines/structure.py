"""The pipeline for the `pages`, `redirects` and `measurements` views."""

from itemadapter import ItemAdapter

from crawlerlab.items import HopRow, PageItem, as_rows
from crawlerlab.pipelines.base import VisitPipeline, current_visit
from crawlerlab.store.visit_writer import VisitWriter


class StructurePipeline(VisitPipeline):
    """Records the visit itself, with the page's structural statistics."""

    item_class = PageItem

    @staticmethod
    def make_item(visit: VisitWriter) -> PageItem:
        item = PageItem(site=visit.site, **visit.page)
        item.headers, item.measurements = dict(item.headers), dict(item.measurements)
        item.hops = as_rows(HopRow, item.hops)
        return item

    def write(self, visit: VisitWriter, item: PageItem) -> None:
        """Write the row, with an earlier pipeline's edits of what cannot steer the crawl."""
        is_sound = isinstance(item.headers, dict) and isinstance(item.measurements, dict)
        if is_sound and isinstance(item.title, str | None) and visit.takes_edits:
            kept = {n: text for n, text in visit.page["headers"].items() if n == "content-type"}
            visit.page.update(title=item.title, measurements=item.measurements)
            visit.page["headers"] = item.headers | kept  # a replay decodes the body by it
        visit.write_page()

    def process_item(self, item: object) -> object:
        """Pass on one full row in place of the item, if that is all that the visit yields."""
        item, visit = super().process_item(item), current_visit.get()
        if not (isinstance(item, PageItem) and visit and visit.as_one_row):
            return item
        found, (seconds, links, scripts, _) = visit.observation, visit.coverage
        counts = {"links": len(found.links), "scripts": len(found.scripts), "seconds": seconds}
        so_far = {"links_so_far": links, "scripts_so_far": scripts}
        return ItemAdapter(item).asdict() | counts | so_far
