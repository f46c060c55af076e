"""Words an experiment's methods statement, and the warnings that go with its figures."""

from typing import Any

from crawlerlab.analysis.experiment import Experiment
from crawlerlab.reports.policy_prose import policy_statement
from crawlerlab.reports.wording import counted, listed, number, percent
from crawlerlab.store.reader import RunReader

_MOST_NAMES = 12


def _few(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return listed([*names[:_MOST_NAMES], f"{number(rest)} more"] if rest > 0 else names)


def notices(summary: dict[str, Any]) -> list[str]:
    found = []
    if failed := len(summary["failed"]):
        found.append(f"Of {counted(summary['cells'], 'cell')}, {failed} failed and count nowhere.")
    if unranked := summary["unranked"]:
        found.append(f"Left out of the sums for lack of some target: {_few(unranked)}.")
    if replays := summary["replays"]:
        visits, unrecorded = (sum(row[key] for row in replays) for key in ("visits", "unrecorded"))
        worst = max(row["unrecorded"] / max(row["visits"], 1) for row in replays)
        found.append(
            f"{counted(visits, 'visit')} came from recordings, which lacked "
            f"{percent(unrecorded / max(visits, 1))} of them (at most {percent(worst)} for one "
            "configuration and target). An unrecorded visit covers nothing."
        )
    if missing := len(summary["without_run_file"]):
        found.append(
            f"The run files of {counted(missing, 'cell')} are missing, so only rankings and "
            "correlations are given."
        )
    return found


def experiment_statement(experiment: Experiment, summary: dict[str, Any]) -> str:
    analysis = _analysis(summary) + summary["notices"]
    paragraphs = [_design(experiment, summary), _policy(experiment), analysis]
    return "\n\n".join(" ".join(sentences) for sentences in paragraphs if sentences)


def _design(experiment: Experiment, summary: dict[str, Any]) -> list[str]:
    configurations = dict.fromkeys(cell.configuration for cell in experiment.cells)
    own = [each.factors for each in configurations if each.similarity]
    levels = {key: list(dict.fromkeys(f[key] for f in own)) for key in experiment.baseline.factors}
    varied = [f"{key} ({_few(values)})" for key, values in levels.items() if len(values) > 1]
    tools = list(dict.fromkeys(each.strategy for each in configurations if not each.similarity))
    sentences = [
        f"We ran {counted(len(configurations), 'configuration')} on "
        f"{counted(len(summary['targets']), 'target')} ({_few(summary['targets'])}), "
        f"with {counted(summary['repeats'], 'repeat')}."
    ]
    if varied:
        sentences.append(f"The grid varied {listed(varied)}.")
    if tools:
        sentences.append(f"Other crawlers ({listed(tools)}) had the same budget.")
    if summary["repeats"] > 1:
        sentences.append("Each repeat had its own seed, which all configurations shared.")
    return sentences


def _policy(experiment: Experiment) -> list[str]:
    """State the baseline's policy on one named target, since a target may set its own options."""
    cells = [
        cell
        for cell in experiment.measured
        if cell.configuration == experiment.baseline and cell not in experiment.unreadable
    ]
    if not cells or not cells[0].run or not experiment.baseline.similarity:
        return []
    with RunReader(cells[0].run) as run:
        return [
            f"The baseline was {experiment.baseline.name}. Its first run, on {cells[0].target} on "
            f"{run.manifest['start'][:10]} with crawlerlab {run.manifest['versions']['crawlerlab']}"
            ", had the following policy.",
            policy_statement(run.policy),
        ]


def _analysis(summary: dict[str, Any]) -> list[str]:
    lines = "distinct lines run on the server, " if "lines" in summary["metrics"] else ""
    live = summary["live_targets"]
    return [
        f"Coverage is {lines}distinct href strings of anchors and distinct SHA-512 hashes of "
        "scripts, over all visited pages.",
        "Following Stafeev and Pellegrino's SoK, a ranking takes the best repeat of each target"
        + (f" (for {_few(live)}, which are live, the first successful one)" if live else "")
        + ", sums over targets and averages over the grid's other dimensions.",
        "Since the best repeat rewards variance, we also give the mean with Student's 95% interval "
        "over repeats; the interval of a gain pairs repeats by seed.",
        f"Gains are over {summary['baseline']}.",
    ]
