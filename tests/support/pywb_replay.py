"""Run with pywb's own Python: prints what pywb serves from a WARC for each URL, as JSON."""

from gevent import monkey

monkey.patch_all()

import json  # noqa: E402
import sys  # noqa: E402
from pathlib import Path  # noqa: E402

import tldextract  # noqa: E402
from pywb.apps.frontendapp import FrontEndApp  # noqa: E402
from pywb.manager.manager import main as manage  # noqa: E402
from werkzeug.test import Client  # noqa: E402

# It would otherwise download the Public Suffix List. No live collection or recorder is set up.
tldextract.tldextract.TLD_EXTRACTOR = tldextract.TLDExtract(cache_dir=None, suffix_list_urls=())

warc, *urls = sys.argv[1:]
manage(["init", "run"])
manage(["add", "run", warc])
Path("config.yaml").write_text("framed_replay: false\n")
client = Client(FrontEndApp())
answers = [client.get(url, follow_redirects=True) for url in urls]
print(json.dumps([[answer.status_code, answer.get_data(as_text=True)] for answer in answers]))
