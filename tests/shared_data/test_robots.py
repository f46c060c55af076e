"""The correctness cases of google/robotstxt-spec-test."""

import base64
import json

from crawlerlab.web.robots import Robots

# These expect a raw and an escaped spelling to differ. RFC 9309, 2.2.2 makes them equal.
PREDATE_THE_RFC = {"non-ascii-paths/1/1", "non-ascii-paths/2/1", "non-ascii-paths/3/0"}


def test_verdicts_agree_except_where_the_rfc_overrules_them(shared_data):
    lines = (shared_data / "robots" / "cases.jsonl").read_bytes().splitlines()
    disagree = set()
    for case in map(json.loads, lines):
        robots = Robots.parse(base64.b64decode(case["robots_txt_base64"]), case["user_agent"])
        if robots.allows(case["url"]) != (case["expected"] == "allowed"):
            disagree.add(case["id"])
    assert len(lines) == 124
    assert disagree == PREDATE_THE_RFC
