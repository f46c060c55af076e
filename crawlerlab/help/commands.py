"""Describes each command, for `crawlerlab --help` and for the command's own page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from crawlerlab import __version__
from crawlerlab.help import layout


@dataclass(frozen=True)
class CommandHelp:
    usage: str
    summary: str
    guide: str = ""
    """The page of the manual that explains it."""
    examples: Mapping[str, str] = field(default_factory=dict)
    """What each example is for, and the words that follow `crawlerlab`."""


_OPTIONS = "[-a policy=FILE.toml] [-a NAME=VALUE]..."

GROUPS = {
    "Crawl": {
        "crawl measure": CommandHelp(
            _OPTIONS,
            "Crawl a site, or a list of sites, into a run file",
            "crawling.md",
            {
                "One site. Without url, the built-in demo site is crawled": (
                    "crawl measure -a url=example.org -a max_pages=200 -a out=run.sqlite"
                ),
                "A study of many sites. Run it again to resume": (
                    "crawl measure -a sites=top-1m.csv.zip -a top=1000 -a max_pages=20"
                ),
                "What sites load after their consent banner is rejected": (
                    "crawl measure -a sites=sites.txt -a consent=reject -a identity=browser "
                    "-a max_pages=5"
                ),
                "The options of a file, with one of them changed": (
                    "crawl measure -a policy=study.toml -a strategy=dfs"
                ),
            },
        ),
        "crawl inventory": CommandHelp(
            _OPTIONS,
            "List every URL of a site, and audit its pages and links",
            "inventory.md",
            {
                "A live site, with its links to other sites": (
                    "crawl inventory -a url=example.org -a check_external=true"
                ),
                "A build folder, for `crawlerlab report --fail-on`": (
                    "crawl inventory -a folder=public -a check_resources=true -a out=audit.sqlite"
                ),
                "Only what an earlier audit found broken": (
                    "crawl inventory -a recheck=audit.sqlite -a out=again.sqlite"
                ),
            },
        ),
        "runspider": CommandHelp(
            f"FILE.py {_OPTIONS}",
            "Run a spider of your own",
            "extending.md",
            {"A measurement of your own": "runspider alt_texts.py -a url=example.org"},
        ),
        "merge": CommandHelp(
            "RUN... -o RUN",
            "Join the shards of a site list into one run",
            "deployment.md",
            {"After shard=1/2 and shard=2/2": "merge part1.sqlite part2.sqlite -o study.sqlite"},
        ),
    },
    "Read the results": {
        "report": CommandHelp(
            "RUN|FOLDER [-o report.html] [--json] [--fail-on SEVERITY|ISSUE,...]",
            "Summarise a run or an experiment, or fail on its issues",
            "reports.md",
            {
                "A page with charts and the methods statement": "report run.sqlite -o report.html",
                "Fail a build on errors that the last release did not have": (
                    "report audit.sqlite --fail-on error --baseline release.sqlite"
                ),
            },
        ),
        "compare": CommandHelp(
            "A B [-o report.html|changes.xlsx] [--json]",
            "Compare two runs: policies, coverage, pages and issues",
            "reports.md",
            {
                "Two strategies": "compare bfs.sqlite dfs.sqlite -o comparison.html",
                "What broke since last week": "compare before.sqlite after.sqlite -o changes.xlsx",
            },
        ),
        "export": CommandHelp(
            "RUN -o FILE [--table NAME] [--redact]",
            "Write a run as tables, a graph, an archive or OpenAPI",
            "exports.md",
            {
                "A workbook": "export run.sqlite -o run.xlsx",
                "One table": "export run.sqlite --table broken_links -o broken.csv",
                "A copy to publish": "export run.sqlite --redact -o public.sqlite",
            },
        ),
    },
    "Compare policies": {
        "replay": CommandHelp(
            f"RUN {_OPTIONS} [--totals]",
            "Try another policy on a recorded run, with no network",
            "replay.md",
            {
                "Another strategy": "replay recorded.sqlite -a strategy=dfs -a out=dfs.sqlite",
                "The figures alone": "replay recorded.sqlite -a policy=study.toml --totals",
            },
        ),
        "simulate": CommandHelp(
            "RUN|WARC|EDGES -o FOLDER [--study policies|sampling]",
            "Simulate thousands of crawls of one recording",
            "replay.md",
            {
                "What each constraint loses": "simulate recorded.sqlite -o policies",
                "What sampling loses": "simulate recorded.sqlite --study sampling -o sampling",
            },
        ),
        "experiment": CommandHelp(
            "FILE.toml -o FOLDER [--workers N] [--cluster ADDRESS] [--dry-run]",
            "Run a grid of policies on sites, runs or applications",
            "experiments.md",
            {
                "Check the file, and list its runs": "experiment grid.toml --dry-run",
                "Run it, or carry on with it": "experiment grid.toml -o results",
            },
        ),
    },
    "Watch for changes": {
        "crawl watch": CommandHelp(
            "[-a NAME=VALUE]...",
            "Check the watches that are due, and send their alerts",
            "watching.md",
            {
                "One sweep, as cron would start it": "crawl watch -a watches=watches.toml",
                "Check everything now, due or not": "crawl watch -a recheck=all",
            },
        ),
        "dashboard": CommandHelp(
            "[watches.toml] [-a out=watch.sqlite] [--port N] [--host ADDRESS] [--no-checks]",
            "Manage a watch list in the browser, and run its checks",
            "dashboard.md",
            {"Serve it at http://127.0.0.1:8077/": "dashboard watches.toml"},
        ),
        "test-alert": CommandHelp(
            "[watches.toml]",
            "Send a test alert to every channel of a watch list",
            "watching.md",
            {"After a change to `notify`": "test-alert watches.toml"},
        ),
        "import-watches": CommandHelp(
            "FILE [-o watches.toml]",
            "Import the jobs of urlwatch or changedetection.io",
            "watch-list.md",
            {"From urlwatch": "import-watches urls.yaml -o watches.toml"},
        ),
    },
}
COMMANDS = {name: found for group in GROUPS.values() for name, found in group.items()}
SPIDERS = {name.split()[1]: found for name, found in COMMANDS.items() if " " in name}
COMMANDS["crawl"] = CommandHelp(
    f"{'|'.join(SPIDERS)} [-a NAME=VALUE]...",
    "Run one of the three spiders",
    "options.md",
    dict(next(iter(found.examples.items())) for found in SPIDERS.values()),
)

_FIRST_STEPS = {
    "Crawl the built-in demo site, with no network": "crawl measure -a out=demo.sqlite",
    "See what it found": "report demo.sqlite -o report.html",
    "Find the broken links of a site": "crawl inventory -a url=example.org -a check_external=true",
}
_COMMON_FLAGS = [
    ("-s NAME=VALUE", "set one of Scrapy's settings, such as DOWNLOAD_DELAY"),
    ("-L LEVEL", "log at DEBUG, INFO, WARNING (the default) or ERROR"),
    ("--logfile FILE", "write the log to a file; --nolog writes none"),
    ("--pidfile FILE", "write the process ID to a file"),
    ("--profile FILE, --pdb", "write a cProfile file; debug a failure"),
]

Flags = Sequence[tuple[str, str]]


def overview() -> str:
    """Return the page of `crawlerlab --help`."""
    width = max(map(len, COMMANDS))
    return layout.page(
        layout.paragraph(
            f"crawlerlab {__version__} crawls in order to measure. Every crawl states its policy, "
            "records it with the result, and can be repeated."
        ),
        usage("COMMAND [ARGUMENTS]"),
        *(
            layout.section(
                title, layout.definitions([(n, c.summary) for n, c in own.items()], width)
            )
            for title, own in GROUPS.items()
        ),
        layout.examples(_FIRST_STEPS.items()),
        layout.paragraph(
            "`crawlerlab COMMAND --help` gives a command's options and examples. Scrapy's commands "
            "work too, such as fetch, shell, parse and settings."
        ),
    )


def command_page(name: str, found: CommandHelp, flags: Flags, *sections: str) -> str:
    """Return the page of one command, with `sections` between its examples and its flags."""
    return layout.page(
        layout.paragraph(f"{found.summary.rstrip('.')}."),
        usage(f"{name} {found.usage}"),
        layout.examples(found.examples.items()),
        *sections,
        layout.section("Flags", layout.definitions(flags)),
        layout.section("Flags of every command", layout.definitions(_COMMON_FLAGS)),
        found.guide and f"The manual has more: docs/{found.guide}",
    )


def usage(words: str) -> str:
    return layout.section("Usage", layout.command_line(words.strip()).replace(" \\\n", "\n"))
