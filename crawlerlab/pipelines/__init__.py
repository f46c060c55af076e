"""The four item pipelines. Each makes one item for every visit, and writes one view's rows."""

from crawlerlab.pipelines.coverage import CoveragePipeline
from crawlerlab.pipelines.links import LinksPipeline
from crawlerlab.pipelines.scripts import ScriptsPipeline
from crawlerlab.pipelines.structure import StructurePipeline

__all__ = ["CoveragePipeline", "LinksPipeline", "ScriptsPipeline", "StructurePipeline"]

PIPELINES = (StructurePipeline, LinksPipeline, ScriptsPipeline, CoveragePipeline)
"""They stand in the order in which a visit's items are sent."""
