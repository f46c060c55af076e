"""`crawlerlab experiment FILE.toml -o FOLDER`."""

import argparse
from collections.abc import Mapping
from dataclasses import replace

from scrapy.settings import Settings, iter_default_settings
from scrapy.utils.project import get_project_settings

from crawlerlab import cli
from crawlerlab.configuration import (
    given_options,
    install_defaults,
    policy_settings,
    read_http_settings,
    read_policy,
    why_unheeded,
)
from crawlerlab.errors import InputError
from crawlerlab.policy import Policy
from crawlerlab.user_settings import (
    COMPONENTS,
    NEUTRAL,
    SHAPING,
    advice_for,
    chosen_settings,
    chosen_values,
    is_among,
    move_secrets,
)


def _cell_settings(given: Mapping[str, str]) -> Settings:
    settings = get_project_settings()
    settings.setdict(dict(given), "cmdline")
    install_defaults(settings)
    return settings


class ScrapySide:
    """What a plan must ask of Scrapy and the browser, which its own package cannot import."""

    defaults: Mapping[str, object] = dict(iter_default_settings())

    def check_setting(self, name: str, text: str) -> None:
        settings = _cell_settings({name: text})
        read_http_settings(settings, read_policy(settings, given_options(settings, {}), {}))

    def why_not_compared(
        self, name: str, given: Mapping[str, str], policy: Policy, *, replay: bool
    ) -> str | None:
        settings = _cell_settings(given)
        if chosen_settings(settings).get(name, "").count("env:") > given[name].count("env:"):
            raise InputError(f"A secret in {name} would show in results.csv. Write it as env:NAME.")
        if not is_among(name, SHAPING) and not advice_for(name):
            if is_among(name, NEUTRAL):
                return "It cannot change a result. Move it to [settings]."
            if not any(is_among(other, COMPONENTS) for other in chosen_values(settings)):
                return "Scrapy does not know it. Add the component that reads it to [settings]."
        if is_among(name, "PLAYWRIGHT_* CRAWLERLAB_CHROMIUM") and not policy.render:
            return "Set render = true."
        policy = replace(policy, **policy_settings(settings))
        return why_unheeded(name, settings, policy, replay=replay)

    def move_secrets(self, given: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        return move_secrets(given)

    def check_browser(self, named: str | None) -> None:
        from crawlerlab.browser.chromium import find_chromium

        find_chromium(named)


class ExperimentCommand(cli.OfflineCommand):
    def add_flags(self, add: cli.AddArgument) -> None:
        add("-o", "--output", metavar="FOLDER", help="where results.csv, run files and logs go")
        add("--workers", metavar="N", help="runs at once (half the cores, or a cluster's threads)")
        add("--cluster", metavar="ADDRESS", help="run on this Dask scheduler, like tcp://host:8786")
        add("--dry-run", action="store_true", help="check the file, and only list its runs")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlerlab.experiments.plan import read_plan
        from crawlerlab.experiments.runner import list_cells, run_experiment
        from crawlerlab.inputs.toml import in_home
        from crawlerlab.inputs.values import integer

        if len(args) != 1 or not (opts.output or opts.dry_run):
            raise self.misuse("Name one file and a folder")
        try:
            workers = None if opts.workers is None else integer(1)(opts.workers)
        except ValueError as error:
            raise InputError(f"--workers {error}") from None
        folder = in_home(opts.output) if opts.output else None
        given = cli.read_assignments(opts.set)
        plan = read_plan(in_home(args[0]), ScrapySide(), given, on_cluster=opts.cluster is not None)
        if opts.dry_run or folder is None:
            list_cells(plan, folder)
        else:
            run_experiment(plan, folder, workers, opts.cluster)
