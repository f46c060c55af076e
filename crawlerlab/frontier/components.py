"""Builds the parts that a policy names, and so checks that they exist and fit together."""

import dataclasses
from random import Random

from crawlerlab.errors import InputError
from crawlerlab.frontier.observer import Observer, PageMeasurer
from crawlerlab.frontier.rules import check_chain
from crawlerlab.frontier.samplers import make_sampler
from crawlerlab.frontier.seen import Seen
from crawlerlab.frontier.strategies import Strategy, load_strategy
from crawlerlab.policy import Policy
from crawlerlab.similarity import load_measure
from crawlerlab.web.urls import Folding, host_of


def checked(policy: Policy) -> Policy:
    """Check that a policy's parts fit, or raise `InputError`, and fill in the threshold."""
    measure = load_measure(policy.similarity)
    if measure.needs_screenshot and not policy.render:
        raise InputError(f"similarity={policy.similarity} needs screenshots. Add -a render=true.")
    if policy.threshold is None:
        policy = dataclasses.replace(policy, threshold=measure.default_threshold)
    elif measure.default_threshold is None:
        raise InputError(f"similarity={policy.similarity} has no threshold. Leave the option out.")
    make_observer(policy)
    check_chain(policy)
    make_sampler(policy.sample, policy.seed)
    return policy


def make_seen(policy: Policy) -> Seen:
    measure = load_measure(policy.similarity)(policy.threshold)
    return Seen(measure, Folding(policy.fold, policy.ignore_parameters))


def make_strategy(policy: Policy, start_url: str) -> Strategy:
    """Make a site's own strategy. Its random stream ignores the port and the other sites."""
    return load_strategy(policy.strategy)(policy, Random(f"{policy.seed} {host_of(start_url)}"))


def make_observer(policy: Policy, measure_page: PageMeasurer | None = None) -> Observer:
    strategy = load_strategy(policy.strategy)(policy, Random(0))
    return Observer(policy, make_seen(policy).measure, strategy, measure_page)
