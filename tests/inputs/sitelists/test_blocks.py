"""Reading a block at a time gives what a row at a time would."""

import hashlib
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlerlab.errors import InputError
from crawlerlab.inputs import list_blocks, site_columns
from crawlerlab.inputs.entries import parse_entry, site_names
from crawlerlab.inputs.sitelists import SiteList, read_site_list, select

PIECES = "a org co.uk xn-- xn--bcher-kva 0x7f 1 255 . . - _ A / :80 :443 :81 :0 http:// https://"
ODD_ROWS = [
    "",
    "# no",
    "7",
    "x,b.org",
    ",c.org",
    "8,",
    "9,D.org",
    "5,e.org.",
    "rank,domain",
    "3,uk",
]


@given(st.lists(st.sampled_from(PIECES.split()), min_size=1, max_size=6).map("".join))
def test_a_name_is_that_of_its_entry(text):
    for each in (text, f"{text}.org", f"http://a.org{text}", f"https://{text}.org"):
        assert site_names([each]) == [parse_entry(each).site]


@pytest.mark.parametrize("seed", range(6))
def test_blocks_change_no_entry_no_selection_and_no_hash(tmp_path, monkeypatch, seed):
    random, path = Random(seed), tmp_path / "list.csv"
    ranks = sorted(range(3, 900), key=lambda rank: random.random() if seed % 2 else rank)
    rows = [f"{rank},s{random.randrange(3000)}.org" for rank in ranks]
    for row in [*ODD_ROWS, '4,"f.org","two\nlines"'][: 6 + seed]:
        rows.insert(random.randrange(200, len(rows)), row)
    path.write_text("\n".join(row.partition(",")[2] if seed == 2 else row for row in rows))
    with monkeypatch.context() as patch:
        patch.setattr(site_columns, "plain_columns", lambda *_: None)
        slow = list(read_site_list(path))
    monkeypatch.setattr(site_columns, "_BLOCK_CHARACTERS", 90)
    assert list(read_site_list(path)) == slow
    assert seed == 2 or all(f"{e.rank},{e.site}" in rows for e in slow if e.site[0] == "s")
    assert len({entry.site for entry in slow}) == len(slow) < len(ranks)
    for top in (5, 400):
        listed = SiteList(path)
        assert list(listed.entries(top)) == list(select(slow, top=top))
        text = "".join(f"{entry.rank} {entry.site}\n" for entry in slow)
        assert listed.hashes.entries.digest() == hashlib.sha256(text.encode()).digest()
    (skimmed := SiteList(path)).skim()
    assert skimmed.hashes.entries.digest() == listed.hashes.entries.digest()


def test_the_best_rank_is_named_wherever_it_stands(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("\n".join(f"{abs(n - 777) + 50},s{n}.org" for n in range(1000)))
    with pytest.raises(InputError, match="best rank in the list is 50 "):
        list(SiteList(path).entries(10))


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("list_bytes", [0, 500, 100_000])
def test_the_names_seen_are_those_of_a_set(monkeypatch, is_long, list_bytes):
    if is_long:
        monkeypatch.setattr(list_blocks, "_SLOTS_WORTH_NUMPY", 0)
    random, seen, expected = Random(0), list_blocks.SeenNames(list_bytes), set()
    for _ in range(400):
        kinds = random.choice([5, 1000, 10**9])
        names = [f"s{random.randrange(kinds)}.org" for _ in range(random.randrange(30))]
        repeated = [n for n, name in enumerate(names) if name in expected or name in names[:n]]
        expected.update(names)
        assert (seen.add(names), seen.count) == (repeated, len(expected))


def test_a_title_that_begins_with_a_very_long_word_is_passed_over(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text(f"{'a' * 500_000} sites\nexample.org\nexample.net\n")
    assert [entry.site for entry in read_site_list(path)] == ["example.org", "example.net"]
