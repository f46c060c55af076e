"""The pipeline for the `scripts` view."""

from crawlerlab.items import ScriptRow, ScriptsItem, as_rows
from crawlerlab.pipelines.base import VisitPipeline
from crawlerlab.store.visit_writer import VisitWriter


class ScriptsPipeline(VisitPipeline):
    """Records the hashes of a page's inline and external scripts."""

    item_class = ScriptsItem

    @staticmethod
    def make_item(visit: VisitWriter) -> ScriptsItem:
        return ScriptsItem(visit.site, visit.seq, as_rows(ScriptRow, visit.observation.scripts))

    def write(self, visit: VisitWriter, item: ScriptsItem) -> None:
        visit.write_scripts()
