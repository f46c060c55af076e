"""Reads a run's endpoints, and the bodies in its HAR, by method and path."""

import json

import crawlerlab
from crawlerlab.reports.exports import export


def _key(method, url):
    return f"{method} /{url.split('/', 3)[3]}"


def endpoints_of(path):
    rows = crawlerlab.open_run(path).table("endpoints")
    return {_key(row["method"], row["template"]): json.loads(row["parameters"]) for row in rows}


def har_bodies(path, folder):
    export(path, folder / "run.har")
    entries = json.loads((folder / "run.har").read_text())["log"]["entries"]
    requests = (entry["request"] for entry in entries)
    return {_key(r["method"], r["url"]): r["postData"] for r in requests if "postData" in r}
