"""The pipeline for the `coverage` view."""

from crawlerlab.items import CoverageItem
from crawlerlab.pipelines.base import VisitPipeline
from crawlerlab.store.visit_writer import VisitWriter


class CoveragePipeline(VisitPipeline):
    """Records the links, scripts and server lines that the site's visits have covered so far."""

    item_class = CoverageItem

    @staticmethod
    def make_item(visit: VisitWriter) -> CoverageItem:
        return CoverageItem(visit.site, visit.seq, *visit.coverage)

    def write(self, visit: VisitWriter, item: CoverageItem) -> None:
        visit.write_coverage()
