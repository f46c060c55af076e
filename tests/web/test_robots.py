import pickle
import random
import re
from random import Random

import pytest

from crawlerlab.web.robots import MAX_ROBOTS_BYTES, Robots, says_nofollow


def parse(text):
    return Robots.parse(text.encode(), "crawlerlab/1.0 (+contact)")


def closed(text, *paths):
    robots = parse(text)
    return [path for path in paths if not robots.allows(f"http://a.localhost{path}")]


@pytest.mark.parametrize("other", ["lab", "crawler", "crawlerlab2", "crawlerlab-news", "*bot"])
def test_an_agent_matches_as_a_whole_token(other):
    text = f"User-agent: {other}\nDisallow: /\n\nUser-agent: *\nDisallow: /tmp\n"
    assert closed(text, "/", "/tmp") == ["/tmp"]


def test_our_group_replaces_the_general_one_even_when_empty():
    assert closed("User-agent: *\nDisallow: /\nUser-agent: CrawlerLab/2\nDisallow:", "/") == []


def test_the_longest_rule_wins():
    text = "User-agent: *\nDisallow: /box/\nAllow: /box/open\nDisallow: /*.bak$"
    assert closed(text, "/box/open", "/f.bak2", "/box/shut", "/f.bak") == ["/box/shut", "/f.bak"]


def test_robots_txt_itself_is_always_open():
    assert closed("User-agent: *\nDisallow: /", "/robots.txt", "/a") == ["/a"]


@pytest.mark.parametrize(
    ("rule", "shut", "open_"),
    [
        ("/grün", "/gr%c3%bcn", "/grun"),
        ("/%7Ejo", "/~jo", "/jo"),
        ("/a%2Fb", "/a%2fb", "/a/b"),
        ("/a b", "/a%20b", "/a"),
        ("/a%2A", "/a*", "/ab"),
        ("/a$b", "/a$b", "/a"),
        ("/a$", "/a", "/a$"),
        ("/*?q='", "/x?q=%27", "/x?q=1"),
    ],
)
def test_spellings_of_one_octet_are_equal(rule, shut, open_):
    assert closed(f"User-agent: *\nDisallow: {rule}", shut, open_) == [shut]


def test_wildcards_agree_with_a_regular_expression():
    draw = random.Random(0)
    for _ in range(2000):
        rule = "/" + "".join(draw.choices("ab*", k=draw.randrange(6))) + draw.choice(["", "$"])
        path = "/" + "".join(draw.choices("ab", k=draw.randrange(7)))
        expected = re.match(rule.replace("*", ".*"), path) is not None
        assert bool(closed(f"User-agent: *\nDisallow: {rule}", path)) == expected, (rule, path)


def test_many_wildcards_do_not_backtrack():
    assert closed("User-agent: *\nDisallow: /" + "*a" * 200 + "b", "/" + "a" * 2000) == []


def test_the_rule_cut_by_the_size_limit_is_dropped():
    text = "User-agent: *\nDisallow: /a\n#".ljust(MAX_ROBOTS_BYTES - 12) + "\nDisallow: /long"
    assert closed(text, "/a", "/b") == ["/a"]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("2.5", 2.5), ("0", 0), ("86400", 86400), ("nan", None), ("-1", None), ("soon", None)],
)
def test_crawl_delay(value, seconds):
    assert parse(f"User-agent: *\nCrawl-delay: {value}").crawl_delay_seconds == seconds


def test_another_agents_delay_is_not_ours():
    text = "User-agent: *\nCrawl-delay: 1\n\nUser-agent: other\nCrawl-delay: 60"
    assert parse(text).crawl_delay_seconds == 1


def test_sitemaps_belong_to_no_group_and_end_none():
    text = "Sitemap: /a.xml\nUser-agent: *\nSITEMAP: http://b/B\nUser-agent: x\nDisallow: /"
    assert parse(text).sitemaps == ("/a.xml", "http://b/B")
    assert closed(text, "/") == ["/"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["NONE"], True),
        (["noindex nofollow"], True),
        (["noindex, follow"], False),
        (["otherbot: noindex, nofollow"], False),
        (["otherbot: noindex", "nofollow"], True),
        (["otherbot: noindex, CrawlerLab: none"], True),
        (["max-image-preview: none"], False),
        (["max-snippet:-1, nofollow"], True),
        (["unavailable_after: Friday, 25-Jun-27 15:00:00 PST, nofollow"], True),
        ([], False),
    ],
)
def test_nofollow(values, expected):
    assert says_nofollow(values, "crawlerlab") is expected


@pytest.mark.parametrize(
    "text",
    [
        "User-agent: *\nDisallow /x",
        "Useragent: *\nDisallow: /x",
        "user agent crawlerlab # us\n  DISSALLOW : /x\nDisallow /y and more",
        "User-agent: *\nDisallow: /x\nDisallow\t/y\nAllow /y$",
    ],
)
def test_slips_are_forgiven_unless_the_answer_was_stored_before_they_were(text):
    assert closed(text, "/x", "/y") == ["/x"]
    strict = Robots.parse(text.encode(), "crawlerlab", lenient=False)
    assert strict.allows("http://a.localhost/x") == ("Allow /y" not in text)


def test_the_index_of_many_rules_agrees_with_trying_each(monkeypatch):
    chance = Random(0)

    def text(letters, longest):
        return "".join(chance.choices(letters, k=chance.randint(0, longest)))

    for _ in range(10):
        patterns = [text("/*", 1) + text("aab/*", 16) + text("$", 1) for _ in range(150)]
        lines = [f"{chance.choice(('Allow', 'Disallow'))}: {pattern}" for pattern in patterns]
        body, paths = (
            "\n".join(["User-agent: *", *lines]),
            [f"/{text('aab/', 20)}" for _ in range(50)],
        )
        verdicts = []
        for few in (0, 1_000):
            monkeypatch.setattr("crawlerlab.web.robots._FEW_RULES", few)
            verdicts.append(closed(body, *paths))
        assert verdicts[0] == verdicts[1]


def test_many_rules_are_kept_packed_and_compare_by_their_meaning():
    lines = [f"Disallow: /*{number:05}x" for number in range(2_000)]
    body = "\n".join(["User-agent: *", *lines])
    robots = parse(body)
    assert len(pickle.dumps(robots)) < 1.25 * len(body)
    assert robots == parse("\n".join(["User-agent: *", *reversed(lines)]))
    assert robots != parse(f"{body}\nAllow: /")
