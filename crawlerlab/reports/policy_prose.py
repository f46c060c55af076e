"""Words a policy for a paper's methods section."""

from dataclasses import replace
from pathlib import PurePath

from crawlerlab.inputs.options import Trait, as_text
from crawlerlab.policy import LINK_RULES, SETTING_FIELDS, Policy, options_with
from crawlerlab.reports.wording import counted, listed

_STRATEGIES = {
    "bfs": "breadth-first",
    "dfs": "depth-first",
    "rndbfs": "breadth-first, with each page's links shuffled",
    "rndstate": "from randomly drawn states",
    "jaw": "in breadth-first passes",
    "feedex": "by feedback on coverage and diversity",
    "pagerank": "by importance in the link graph so far",
    "focused": "best-first by topic",
    "shark": "by Shark-Search",
    "novelty": "by expected novelty",
    "explorer": "by the expected novelty of links, forms, resources and events",
    "curiosity": "by curiosity-driven Q-learning",
    "artemis": "by how much of each click's handlers had not yet run",
    "fish": "by Fish-Search",
}
_URL_MEASURES = {
    "url": "equal URLs",
    "url_path": "equal hosts and paths",
    "url_query": "equal hosts, paths and parameter names",
    "exact": "equal bodies",
}
_SCOPES = {
    "domain": "within each site's registrable domain",
    "host": "on each site's host",
    "origin": "on each site's origin",
    "prefix": "within the folder of each site's first page",
    "all": "to any site",
}
_SOURCES = {
    "styles": "style sheets",
    "scripts": "scripts",
    "documents": "documents",
    "headers": "headers",
    "markup": "markup other than links",
    "text": "text and data",
    "api": "feeds and API descriptions",
}
_FOLDS = {"scheme": "the scheme", "slash": "a trailing slash", "index": "an index file's name"}
_FORMS = {"none": "no forms", "get": "GET forms only", "all": "all forms"}
_SUBJECT = ("url", "folder", "sites", "starts", "top", "strata", "shard")
"""These say what was crawled, and methods.py opens with them."""


def policy_statement(policy: Policy) -> str:
    """State the policy. An option that differs from its default and has no prose is listed."""
    prose, others = _prose(policy), []
    elsewhere = {
        *_SUBJECT,
        "link_rules",
        "rule_settings",
        *options_with(Trait.LOGIN | Trait.OUTPUT),
    }
    for name, value in vars(policy).items():
        default = getattr(Policy, name)
        if value == default or name in elsewhere:
            continue
        if _prose(replace(policy, **{name: default})) == prose:
            shown = PurePath(value).name if name in options_with(Trait.PATH) else as_text(value)
            others.append(f"{SETTING_FIELDS.get(name, name)}={shown}")
    if own_rules := [path for path in policy.link_rules if path not in LINK_RULES]:
        reading = f", with {listed(policy.rule_settings)}" if policy.rule_settings else ""
        prose += f" Links also had to pass {listed(own_rules)}{reading}."
    return f"{prose} We also set {listed(others)}." if others else prose


def _prose(policy: Policy) -> str:
    parts = (_order, _duplicates, _limits, _scope, _robots, _loading, _vantage, _extras)
    return " ".join(sentence for part in parts for sentence in part(policy))


def _order(policy: Policy) -> list[str]:
    details = [f"strategy {policy.strategy}", f"seed {policy.seed}", f"window {policy.window}"]
    if policy.strategy == "jaw":
        details.append(f"jaw_width {as_text(policy.jaw_width)}")
    if policy.preset:
        details.append(f"preset {policy.preset}")
    manner = _STRATEGIES.get(policy.strategy, "in a custom order")
    dive = ", going on from each new state at once" if policy.dive else ""
    sentences = [f"Links were taken {manner}{dive} ({', '.join(details)})."]
    if policy.topic:
        sentences.append(f"The topic was “{policy.topic}”.")
    if policy.sample != "none":
        sentences.append(f"We followed a sample of each page's links (sample {policy.sample}).")
    return sentences


def _duplicates(policy: Policy) -> list[str]:
    threshold = "no threshold"
    if policy.threshold is not None:
        threshold = f"threshold {as_text(policy.threshold)}, the greatest distance of a duplicate"
    test = _URL_MEASURES.get(policy.similarity, "comparison with earlier pages")
    followed = "followed" if policy.duplicates == "follow" else "not followed"
    sentences = [
        f"Duplicates were recognised by {test} (similarity {policy.similarity}, {threshold}), "
        f"and their links were {followed}."
    ]
    ignored = [_FOLDS[name] for name in policy.fold]
    ignored += [f"the parameter {name}" for name in policy.ignore_parameters]
    if ignored:
        sentences.append(f"The comparison of URLs ignored {listed(ignored)}.")
    return sentences


def _limits(policy: Policy) -> list[str]:
    limits = {
        "page": policy.max_pages and counted(policy.max_pages, "visit"),
        "depth": policy.max_depth is not None and f"depth {policy.max_depth}",
        "time": policy.max_seconds and f"{as_text(policy.max_seconds)} s",
    }
    set_limits = listed(str(limit) for limit in limits.values() if limit)
    absent = " or ".join(name for name, limit in limits.items() if not limit)
    if not set_limits:
        return ["There was no page, depth or time limit."]
    rest = f", with no {absent} limit" if absent else ""
    return [f"Each site was limited to {set_limits}{rest}."]


def _scope(policy: Policy) -> list[str]:
    sentences = [f"Links were followed {_SCOPES[policy.scope]} (scope {policy.scope})."]
    usual = policy.skip_extensions == Policy().skip_extensions
    extensions = "media, archives and documents" if usual else as_text(policy.skip_extensions)
    left_out = {
        f"files by extension ({extensions})": policy.skip_extensions,
        "URLs with a query": not policy.queries,
        "other ports": not policy.any_port,
        f"URLs that do not match “{policy.include}”": policy.include,
        f"URLs that match “{policy.exclude}”": policy.exclude,
        "hosts that had opted out": policy.opt_out,
    }
    if any(left_out.values()):
        sentences.append(f"We left out {listed(k for k, on in left_out.items() if on)}.")
    added = {
        "the folders above each URL": policy.ascend,
        "first pages that had moved to another domain": policy.follow_away,
    }
    if any(added.values()):
        sentences.append(f"We also visited {listed(k for k, on in added.items() if on)}.")
    if policy.discover:
        places = listed(_SOURCES[source] for source in policy.discover)
        sentences.append(
            f"Besides links, we followed the URLs in {places} (discover "
            f"{as_text(policy.discover)}); each request for one counted as a visit."
        )
    if policy.sitemaps:
        sentences.append("Sitemaps were read only once a site's links led nowhere else.")
    if policy.network != "public":
        reach = "loopback addresses only" if policy.network == "local" else "any address"
        sentences.append(f"Connections were allowed to {reach}.")
    return sentences


def _robots(policy: Policy) -> list[str]:
    rules = "robots.txt (with its Crawl-delay) and the robots meta tag and header"
    if policy.robots == "pages":
        return [f"We obeyed {rules} for visits, but not for the resources that pages loaded."]
    return [f"We {'obeyed' if policy.robots == 'obey' else 'ignored'} {rules}."]


def _loading(policy: Policy) -> list[str]:
    forms = _FORMS[policy.forms]
    if not policy.render:
        return [f"Pages were fetched without running JavaScript, and we submitted {forms}."]
    exception = "" if policy.consent == "none" else " outside consent banners"
    clicks = "clicked buttons and listeners" if policy.clicks else f"clicked nothing{exception}"
    if policy.acts_in_all_ways:
        clicks = (
            "acted on each control that a listener or a style announced (by clicks, hovering, "
            "keys, typing, scrolling and timers, also in frames and shadow roots)"
        )
    screen = f"at {policy.viewport}"
    if policy.device:
        resized = "" if policy.viewport == Policy.viewport else f" {screen}"
        screen = f"as the device “{policy.device}”{resized}"
    return [
        f"Pages were rendered in Chromium {screen}, waiting up to "
        f"{as_text(policy.wait_seconds)} s for each to go quiet; we {clicks} and submitted {forms}."
    ]


def _vantage(policy: Policy) -> list[str]:
    lists = ", ".join(PurePath(path).name for path in policy.filter_lists)
    entities = PurePath(policy.entities or "").name
    sentences = {
        "The browser did not identify itself as a crawler or as automated (identity browser).": (
            policy.identity == "browser"
        ),
        f"The browser's locale was {policy.locale}.": policy.locale,
        "We sent the Global Privacy Control signal (gpc).": policy.gpc,
        f"We tried to {policy.consent} each site's consent banner, once (consent "
        f"{policy.consent}).": policy.consent != "none",
        "We moved the pointer and scrolled each page to its end (scroll).": policy.scroll,
        f"We stayed on each page for at least {as_text(policy.dwell_seconds)} s (dwell_seconds).": (
            policy.dwell_seconds
        ),
        f"Pages ran with instruments ({as_text(policy.instruments)}).": policy.instruments,
        f"Requests were matched against {lists} (filter_lists), and none was blocked.": lists,
        f"Domains were mapped to companies by {entities} (entities).": entities,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _extras(policy: Policy) -> list[str]:
    sentences = [f"External scripts were {'' if policy.fetch_scripts else 'not '}fetched."]
    if policy.audit:
        sentences.append("Each page's facts were recorded for an audit.")
    checked = {
        "external target": policy.check_external,
        "internal image, style and media file": policy.check_resources,
    }
    if any(checked.values()):
        targets = listed(k for k, on in checked.items() if on)
        sentences.append(f"The crawl was set to end by checking each {targets} once.")
    return sentences
