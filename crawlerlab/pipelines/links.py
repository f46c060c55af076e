"""The pipeline for the `links` view."""

from crawlerlab.items import LinkRow, LinksItem, as_rows
from crawlerlab.pipelines.base import VisitPipeline
from crawlerlab.store.visit_writer import VisitWriter


class LinksPipeline(VisitPipeline):
    """Records a page's references of every kind."""

    item_class = LinksItem

    @staticmethod
    def make_item(visit: VisitWriter) -> LinksItem:
        return LinksItem(visit.site, visit.seq, as_rows(LinkRow, visit.observation.links))

    def write(self, visit: VisitWriter, item: LinksItem) -> None:
        visit.write_links()
