"""Measures that decide which pages of a site are the same. Each loads only when chosen."""

from crawlerlab.errors import load_class
from crawlerlab.similarity.base import Measure

__all__ = ["MEASURES", "Measure", "load_measure"]

MEASURES = {
    "url": "crawlerlab.similarity.equality.UrlMeasure",
    "url_path": "crawlerlab.similarity.equality.UrlPathMeasure",
    "url_query": "crawlerlab.similarity.equality.UrlQueryMeasure",
    "exact": "crawlerlab.similarity.equality.ExactMeasure",
    "simhash": "crawlerlab.similarity.hamming.SimHashMeasure",
    "tlsh": "crawlerlab.similarity.hamming.TlshMeasure",
    "minhash": "crawlerlab.similarity.hamming.MinHashMeasure",
    "shapes": "crawlerlab.similarity.shapes.ShapesMeasure",
    "widgets": "crawlerlab.similarity.shapes.WidgetsMeasure",
    "rted": "crawlerlab.similarity.rted.RtedMeasure",
    "rted_collapsed": "crawlerlab.similarity.rted.CollapsedRtedMeasure",
    "jaek": "crawlerlab.similarity.actions.JaekMeasure",
    "procrawl": "crawlerlab.similarity.actions.ProCrawlMeasure",
    "histogram": "crawlerlab.similarity.visual.HistogramMeasure",
    "phash": "crawlerlab.similarity.visual.PHashMeasure",
    "blockmean": "crawlerlab.similarity.visual.BlockMeanMeasure",
    "pdiff": "crawlerlab.similarity.pdiff.PDiffMeasure",
    "ssim": "crawlerlab.similarity.visual.SsimMeasure",
    "sift": "crawlerlab.similarity.visual.SiftMeasure",
}


def load_measure(name: str) -> type[Measure]:
    """Return the measure that a short name or an import path stands for."""
    return load_class("similarity", name, MEASURES, Measure)
