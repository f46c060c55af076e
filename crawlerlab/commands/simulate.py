"""`crawlerlab simulate`: thousands of crawls of one recorded graph."""

import argparse
import gc
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crawlerlab import cli
from crawlerlab.errors import InputError, suggest
from crawlerlab.inputs.values import Parser, integer

_STUDIES = ("policies", "sampling")
_MAX_TRIALS = 10_000
_MAX_WORKERS = 1024
_NOT_FOR_STUDIES = ("out", "overwrite", "starts")


class SimulateCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", metavar="FOLDER", help="where the CSV files and the report go")
        add(
            "--study",
            default="policies",
            metavar="NAME",
            help="policies (Cothey's experiment) or sampling",
        )
        add("--trials", default="30", metavar="N", help="trials of each policy and size (30)")
        add("--workers", metavar="N", help="how many processes to use (one for each core)")
        sizes = "seed-set sizes (50,100,...,1000); for sampling, shares of the site (0.05,...,1)"
        add("--sizes", metavar="A,B", help=sizes)
        for flag, form, meaning in (
            ("-a", "NAME=VALUE", "change an option in every crawl"),
            ("--policy", "'NAME=VALUE ...'", "a policy to compare, in place of Cothey's seven"),
            ("--sampler", "SAMPLE", "a sampler to compare, in place of the usual five"),
        ):
            add(flag, action="append", default=[], metavar=form, help=f"{meaning} (repeatable)")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.analysis.simulation import policies, sampling
        from crawlerlab.analysis.simulation.workers import available_cores
        from crawlerlab.configuration import given_options
        from crawlerlab.files.writing import check_destination
        from crawlerlab.policy_file import with_policy_file
        from crawlerlab.reports import simulation as reports

        if len(args) != 1 or not opts.output:
            raise InputError("Name one recording and a folder: crawlerlab simulate RUN -o FOLDER")
        if opts.study not in _STUDIES:
            raise InputError(f"Unknown study {opts.study!r}. {suggest(opts.study, _STUDIES)}")
        is_sampling = opts.study == "sampling"
        if opts.policy if is_sampling else opts.sampler:
            raise InputError(
                "--policy goes with --study policies, --sampler with --study sampling."
            )
        source, folder = Path(args[0]).expanduser(), Path(opts.output).expanduser()
        size = _share if is_sampling else integer(1)
        sizes = [_flag("sizes", size, each) for each in re.findall(r"[^,\s]+", opts.sizes or "")]
        workers = opts.workers or str(available_cores())
        given = given_options(self.settings, cli.read_assignments(opts.a))
        arguments = {
            "shared": _for_a_study(with_policy_file(given)),
            "sizes": sizes,
            "trials": _flag("trials", integer(1, _MAX_TRIALS), opts.trials),
            "workers": _flag("workers", integer(1, _MAX_WORKERS), workers),
        }
        own = {
            text.strip() or "no constraints": _for_a_study(_read_policy(text))
            for text in opts.policy
        }
        if source.exists():  # else the study says so, and no folder is left behind
            for name in reports.FILES[opts.study]:
                check_destination(folder / name, [source])
        gc.set_threshold(1_000_000)  # a graph is millions of objects, and none is garbage
        command = shlex.join(["crawlerlab", "simulate", *sys.argv[1:]])  # Scrapy took the verb out
        if is_sampling:
            samplers = opts.sampler or sampling.SAMPLERS
            samples = sampling.study_sampling(source, samplers, **arguments)
            print(reports.write_sampling_study(samples, folder, command))
        else:
            study = policies.study_policies(source, own or policies.COTHEY, **arguments)
            print(reports.write_policy_study(study, folder, command))


def _flag(name: str, parse: Parser, value: str) -> Any:
    try:
        return parse(value.strip())
    except ValueError as error:
        raise InputError(f"Bad value {value!r} for --{name}. It {error}") from None


def _share(value: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+%?", value):
        value = "0"
    share = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
    if not 0 < share <= 1:
        raise ValueError("must be a share above 0 and up to 1, such as 0.2 or 20%.")
    return share


def _read_policy(policy: str) -> dict[str, str]:
    """A new option starts after a space, so a value needs no further quotes."""
    assignments = re.split(r",?\s+(?=\w+=)", policy.strip()) if policy.strip() else []
    if not all("=" in assignment for assignment in assignments):
        raise InputError(
            f"Bad value {policy!r} for --policy. Write it as 'strategy=dfs max_pages=100'."
        )
    return cli.read_assignments(assignments)


def _for_a_study(changes: Mapping[str, object]) -> Mapping[str, object]:
    for name in changes.keys() & _NOT_FOR_STUDIES:
        raise InputError(f"A study has no use for {name}. It draws the seeds, and writes to -o.")
    return changes
