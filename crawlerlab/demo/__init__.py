"""Generates a web site that knows its own ground truth, for demonstrations and tests."""

from crawlerlab.demo.server import serve as serve
from crawlerlab.demo.site import DemoSite as DemoSite
