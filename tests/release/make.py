"""Makes fixtures.tar.xz and expected.json with the code of release 1.0.

Run `python -m tests.release.make` in the checkout, with Chromium and the watch extra. A failing
test is no reason to run it: the fixtures stand for the files that users already have.
"""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from tests.release import content, pinned
from tests.support.commands import Command, crawl_arguments, query
from tests.support.sites import Answer, Site

RELEASE = "df6d0b9"
STRATEGIES = "bfs dfs rndbfs rndstate jaw feedex pagerank focused shark novelty".split()
TOPIC = "telescope planet comet"
VIEWS = (
    "sites pages links scripts skipped coverage redirects robots sitemaps sitemap_urls checks"
    " requests cookies screenshots measurements"
).split()
OTHER_POLICIES = """
strategy=bfs window=1; strategy=rndbfs window=1 seed=7; strategy=dfs window=4;
strategy=rndstate window=3 seed=7; strategy=jaw jaw_width=3; strategy=jaw jaw_width=none window=4;
strategy=feedex window=3; strategy=pagerank window=5; strategy=focused window=3;
strategy=shark window=3; strategy=novelty window=4 seed=7; strategy=dfs dive=true window=3;
sample=alternate; sample=every:3; sample=random:0.6 seed=2; sample=stratified;
strategy=dfs sample=stratified seed=2;
similarity=url_path max_pages=none; similarity=url_query max_pages=none;
similarity=exact max_pages=none; similarity=simhash threshold=24; similarity=minhash threshold=0.9;
similarity=tlsh threshold=120; similarity=shapes; similarity=widgets; similarity=jaek;
similarity=shapes duplicates=follow strategy=rndstate dive=true;
similarity=shapes strategy=novelty; similarity=widgets strategy=feedex dive=true;
ascend=true; ascend=true strategy=rndstate; ascend=true sample=alternate; max_depth=2;
max_depth=3 strategy=dfs; max_depth=3 strategy=pagerank; max_depth=1 sitemaps=true;
queries=false; exclude=/sea/; include=/(sky|wood|food)/; fold=slash ignore_parameters=utm_*
"""
LIVE_POLICIES = """
preset=cothey; preset=gwetu; preset=sok clicks=false; preset=sok clicks=false strategy=jaw;
ascend=true sample=stratified max_depth=3; max_depth=1 sitemaps=true
"""


def run(folder, *arguments, env=None):
    result = Command(arguments, folder, env).wait(600)
    assert result.status == 0, (arguments, result.err)
    return result


def run_policies():
    for number, strategy in enumerate(STRATEGIES):
        common = {"url": f"{pinned.ORIGIN}/", "network": "local", "strategy": strategy, "seed": 3}
        common |= {"topic": TOPIC} if strategy in {"focused", "shark"} else {}
        measure = ("url", "exact", "shapes")[number % 3]
        yield f"static-{strategy}", common | {"max_pages": 16, "similarity": measure}
        # Without a limit on depth, these two would never turn back to a form.
        depth = {"max_depth": 1} if strategy in {"dfs", "shark"} else {}
        yield f"forms-{strategy}", common | {"max_pages": 16, "forms": "all"} | depth
        browser = {"render": True, "max_pages": 5}
        if strategy in {"bfs", "feedex", "novelty"}:
            browser = {"clicks": True, "max_pages": 11 if strategy == "bfs" else 6}
        yield f"rendered-{strategy}", common | browser


def interrupt(folder, name, options, site, how):
    """Holds back the answer to a visit in the second half of the run, and stops the crawl there."""
    visits = query(folder / f"{name}.sqlite", "SELECT url FROM pages ORDER BY seq")
    urls = [url for (url,) in visits]
    held = next(url for n, url in enumerate(urls) if n >= len(urls) // 2 and url not in urls[:n])
    reached, answer = threading.Event(), pinned.routes(site)["*"]

    def hold(request):
        if request.target != held:
            return answer(request)
        reached.set()
        return Answer(delay=600)

    out = f"{name}-unfinished.sqlite"
    with closing(Site({"*": hold})) as server:
        crawl = Command(crawl_arguments(out=out, **options), folder, pinned.through(server))
        assert reached.wait(120), name
        time.sleep(3)  # The run file is committed once a second.
        os.kill(crawl.process.pid, how)
        assert crawl.wait().status in {130, -signal.SIGKILL}


def describe(folder, name):
    """Reports on a copy, so that a killed run keeps its write-ahead log."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in folder.glob(f"{name}.sqlite*"):
            shutil.copy(file, scratch)
        totals = json.loads(run(scratch, "report", f"{name}.sqlite", "--json").out)["totals"]
    return {key: value for key, value in totals.items() if isinstance(value, int)}


def make_run(folder, site, number, name, options):
    with closing(Site(pinned.routes(site))) as server:
        arguments = crawl_arguments(out=f"{name}.sqlite", **options)
        run(folder, *arguments, env=pinned.through(server))
    submitted = query(folder / f"{name}.sqlite", "SELECT 1 FROM pages WHERE via = 'form'")
    assert bool(submitted) == ("forms" in options), name
    interrupt(folder, name, options, site, signal.SIGKILL if number % 2 else signal.SIGINT)
    totals = {"finished": describe(folder, name)}
    totals["unfinished"] = describe(folder, f"{name}-unfinished")
    assert 0 < totals["unfinished"]["visits"] < totals["finished"]["visits"], (name, totals)
    return name, {"options": options, "totals": totals}


def make_orders(folder, site):
    """Pins the order of a live crawl for each policy, having checked that a replay agrees."""
    plain = [f"strategy={name}{dive}" for name in STRATEGIES for dive in ("", " dive=true")]
    replayed = plain + [line.strip() for line in OTHER_POLICIES.split(";")]
    live = [line.strip() for line in LIVE_POLICIES.split(";")]
    target = {"url": f"{pinned.ORIGIN}/", "network": "local"}

    def pin(policy, replay):
        options = {"max_pages": 40} | dict(pair.split("=") for pair in policy.split())
        options |= {"topic": TOPIC} if re.search("focused|shark", policy) else {}
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "live.sqlite")
            settings = {"DOWNLOAD_DELAY": 0}
            run(scratch, *crawl_arguments(settings=settings, out=out, **target, **options), env=env)
            visits = pinned.order(out)
            if replay:
                options = {"ascend": "false", "sitemaps": "false"} | options
                out = Path(scratch, "replayed.sqlite")
                run(scratch, "replay", recording, *pinned.assignments(options | {"out": out}))
                assert pinned.order(out) == visits, policy
        return policy, {"options": options, "order": visits}

    with closing(Site(pinned.routes(site))) as server, ThreadPoolExecutor(3) as pool:
        env, recording = pinned.through(server), folder / "recording.sqlite"
        whole = {"max_pages": "none", "keep_bodies": True, "ascend": True, "sitemaps": True}
        run(folder, *crawl_arguments(out=recording.name, **target, **whole), env=env)
        return {
            "replayed_orders": dict(pool.map(lambda policy: pin(policy, True), replayed)),
            "live_orders": dict(pool.map(lambda policy: pin(policy, False), live)),
        }


def make_history(folder):
    """Sweeps three times. The channel is down in the last sweep, so its one alert waits."""
    (folder / "watches.toml").write_text(content.WATCH_LIST)
    last = content.watched_site(2, days=7)
    down = last | {"/hook": [503, {}, "Down"]}
    with closing(Site({})) as server:
        for pages in (content.watched_site(1, days=30), content.watched_site(2, days=14), down):
            server.routes = pinned.routes(pages)
            arguments = crawl_arguments("watch", network="local", recheck="all")
            run(folder, *arguments, env=pinned.through(server))
    return {
        "unchanged": last,
        "noisy": content.watched_site(2, days=7, noise=1),
        "changed": content.watched_site(2, days=3),
    }


def import_paths():
    files = [*Path("docs").glob("*.md"), Path("crawlerlab/settings.py")]
    text = "".join(file.read_text() for file in files)
    found = set(re.findall(r"\bcrawlerlab(?:\.[A-Za-z_]+)+", text))
    found.remove("crawlerlab.web.limits")  # The settings import it, but do not name it to users.
    found |= {f"crawlerlab.items.{kind}Item" for kind in ("Page", "Links", "Scripts", "Coverage")}
    return sorted(found | {"crawlerlab.settings"})


def pack(folder, path):
    with tarfile.open(path, "w:xz") as archive:
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            name, data = file.relative_to(folder).as_posix(), file.read_bytes()
            if ".logs-" not in name and not name.endswith(("-shm", "lock")):
                member = tarfile.TarInfo(name)  # A new one has no owner and no time.
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def make(destination):
    """Makes everything with the package in the current folder."""
    folder, site = Path("fixtures").absolute(), content.crawled_site()
    shutil.copytree("examples", folder / "examples")
    sites = {"crawled": site, **make_history(folder)}
    (folder / "sites.json").write_text(json.dumps(sites))
    with ThreadPoolExecutor(4) as pool:
        policies = enumerate(run_policies())
        runs = [pool.submit(make_run, folder, site, number, *pair) for number, pair in policies]
        expected = {"runs": dict(future.result() for future in runs)}
    expected |= make_orders(folder, site)
    columns = "SELECT group_concat(name, ', ') FROM pragma_table_info(?)"
    expected["views"] = {v: query(folder / "recording.sqlite", columns, v)[0][0] for v in VIEWS}
    expected["import_paths"] = import_paths()
    pack(folder, destination / pinned.ARCHIVE.name)
    (destination / pinned.EXPECTED.name).write_text(json.dumps(expected, indent=1) + "\n")


def make_with_release():
    """Unpacks the release, and runs a copy of this script inside it."""
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASE])
        subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
        shutil.copytree(pinned.HERE, Path(release, "tests", "release"))
        arguments = [sys.executable, "-m", "tests.release.make", pinned.HERE]
        subprocess.run(arguments, cwd=release, env=os.environ | {"PYTHONPATH": release}, check=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        assert Path(sys.modules["crawlerlab"].__file__).is_relative_to(Path.cwd())
        make(Path(sys.argv[1]))
    else:
        make_with_release()
