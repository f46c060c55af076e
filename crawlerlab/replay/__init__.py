"""A recorded run, fed through the same frontier that crawls live. Nothing here uses a network."""

from crawlerlab.replay.driver import SiteReplay
from crawlerlab.replay.recording import ReplaySource
from crawlerlab.replay.site import NOT_RECORDED, VisitIndex
from crawlerlab.replay.totals import ReplayTotals, replay_totals
from crawlerlab.replay.writing import write_replay

__all__ = [
    "NOT_RECORDED",
    "ReplaySource",
    "ReplayTotals",
    "SiteReplay",
    "VisitIndex",
    "replay_totals",
    "write_replay",
]
