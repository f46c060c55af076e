"""The project's Scrapy settings. The spiders bring these along into any other project."""

from crawlerlab import __version__
from crawlerlab.web.limits import (
    MAX_BODY_BYTES,
    MAX_PARSE_MEGABYTES,
    MAX_PARSE_SECONDS,
    MAX_REDIRECTS,
)

BOT_NAME = "crawlerlab"
SPIDER_MODULES = ["crawlerlab.spiders"]
COMMANDS_MODULE = "crawlerlab.commands"

# For any spider here that is not one of ours, such as that of `scrapy shell`.
ADDONS = {"crawlerlab.addon.Addon": 0}

USER_AGENT = f"crawlerlab/{__version__} (a crawler for web measurement)"

# Pace, for each site. A loopback site has no delay and 16 connections unless these are set anew.
CONCURRENT_REQUESTS_PER_DOMAIN = 1
DOWNLOAD_DELAY = 0.5
DOWNLOAD_DELAY_JITTER = 0.0
CONCURRENT_REQUESTS = 128

DOWNLOAD_TIMEOUT = 30
DOWNLOAD_MAXSIZE = MAX_BODY_BYTES
DOWNLOAD_VERIFY_CERTIFICATES = True
REDIRECT_MAX_TIMES = MAX_REDIRECTS

CRAWLERLAB_COMMIT_SECONDS = 1.0
CRAWLERLAB_PARSE_SECONDS = MAX_PARSE_SECONDS
CRAWLERLAB_PARSE_MEGABYTES = MAX_PARSE_MEGABYTES

SCHEDULER = "crawlerlab.scheduler.FrontierScheduler"
DUPEFILTER_CLASS = "crawlerlab.dupefilters.SimilarityDupeFilter"

DOWNLOAD_HANDLERS = {
    **dict.fromkeys(("http", "https"), "crawlerlab.handlers.GuardedDownloadHandler"),
    **dict.fromkeys(("data", "file", "ftp", "s3")),
}

# The scheduler sets the pace, so the downloader's slot holds nothing back.
DOWNLOAD_SLOTS = {"crawlerlab": {"concurrency": 1_000_000, "delay": 0}}

# Scope, robots.txt, retries, redirects and cookies belong to a visit: see fetch/client.py.
DOWNLOADER_MIDDLEWARES = dict.fromkeys(
    f"scrapy.downloadermiddlewares.{name}"
    for name in (
        "offsite.OffsiteMiddleware",
        "robotstxt.RobotsTxtMiddleware",
        "httpauth.HttpAuthMiddleware",
        "downloadtimeout.DownloadTimeoutMiddleware",
        "useragent.UserAgentMiddleware",
        "retry.RetryMiddleware",
        "redirect.MetaRefreshMiddleware",
        "redirect.RedirectMiddleware",
        "httpcompression.HttpCompressionMiddleware",
        "cookies.CookiesMiddleware",
    )
)

# A page's links pass these from the highest number to the lowest.
SPIDER_MIDDLEWARES = {
    "crawlerlab.middlewares.rules.ScopeMiddleware": 640,
    "crawlerlab.middlewares.rules.AscentMiddleware": 630,
    "crawlerlab.middlewares.rules.ConstraintsMiddleware": 620,
    "crawlerlab.middlewares.rules.SamplingMiddleware": 610,
    "crawlerlab.middlewares.settling.SettlingMiddleware": 10,
    **dict.fromkeys(
        f"scrapy.spidermiddlewares.{name}"
        for name in (
            "start.StartSpiderMiddleware",
            "httperror.HttpErrorMiddleware",
            "referer.RefererMiddleware",
            "urllength.UrlLengthMiddleware",
            "depth.DepthMiddleware",
            "metacopy.MetaCopyDetectionMiddleware",
        )
    ),
}

ITEM_PIPELINES = {
    "crawlerlab.pipelines.StructurePipeline": 810,
    "crawlerlab.pipelines.LinksPipeline": 820,
    "crawlerlab.pipelines.ScriptsPipeline": 830,
    "crawlerlab.pipelines.CoveragePipeline": 840,
}
CONCURRENT_ITEMS = 1
# The transport bounds the bodies in memory. Scrapy would stop every site while a large one is read.
SCRAPER_SLOT_MAX_ACTIVE_SIZE = 2**30

EXTENSIONS = {
    "crawlerlab.progress.ProgressBar": 0,
    "crawlerlab.stats.LeanCoreStats": 0,
    "scrapy.extensions.corestats.CoreStats": None,
}
STATS_CLASS = "crawlerlab.stats.LeanStatsCollector"
DOWNLOADER_STATS = False  # the run file has them all

# Both would listen on a port and run Python for whoever connects.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

LOG_LEVEL = "WARNING"
LOG_VERSIONS: list[str] = []
WARN_ON_GENERATOR_RETURN_VALUE = False
FEED_EXPORTERS = {"csv": "crawlerlab.exporters.InertCsvItemExporter"}
FEED_STORAGES = dict.fromkeys(("", "file"), "crawlerlab.exporters.StoppingFileStorage")
FEED_EXPORT_ENCODING = "utf-8"
