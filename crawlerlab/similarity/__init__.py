"""Measures that decide which pages of a site are the same. Each loads only when chosen."""

from crawlerlab.errors import load_class
from crawlerlab.similarity.base import Measure

__all__ = ["MEASURES", "Measure", "load_measure"]

MEASURES = {
    "url": "crawlerlab.similarity.urls.UrlMeasure",
    "url_path": "crawlerlab.similarity.urls.UrlPathMeasure",
    "url_query": "crawlerlab.similarity.urls.UrlQueryMeasure",
    "exact": "crawlerlab.similarity.equality.ExactMeasure",
    "simhash": "crawlerlab.similarity.simhash.SimHashMeasure",
    "tlsh": "crawlerlab.similarity.tlsh.TlshMeasure",
    "minhash": "crawlerlab.similarity.minhash.MinHashMeasure",
    "shapes": "crawlerlab.similarity.shapes.ShapesMeasure",
    "widgets": "crawlerlab.similarity.shapes.WidgetsMeasure",
    "rted": "crawlerlab.similarity.rted.RtedMeasure",
    "rted_collapsed": "crawlerlab.similarity.rted.CollapsedRtedMeasure",
    "jaek": "crawlerlab.similarity.actions.JaekMeasure",
    "procrawl": "crawlerlab.similarity.actions.ProCrawlMeasure",
    "histogram": "crawlerlab.similarity.visual.histogram.HistogramMeasure",
    "phash": "crawlerlab.similarity.visual.hashes.PHashMeasure",
    "blockmean": "crawlerlab.similarity.visual.hashes.BlockMeanMeasure",
    "pdiff": "crawlerlab.similarity.visual.pdiff.PDiffMeasure",
    "ssim": "crawlerlab.similarity.visual.ssim.SsimMeasure",
    "sift": "crawlerlab.similarity.visual.sift.SiftMeasure",
}


def load_measure(name: str) -> type[Measure]:
    """The measure that a short name or an import path stands for."""
    return load_class("similarity", name, MEASURES, Measure)
