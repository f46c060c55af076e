import random

import pytest

from crawlerlab.errors import InputError
from crawlerlab.inputs.sitelists import read_opt_out, read_site_list, read_urls

FORMS = {
    "plain": "a.org\nb.org\nc.org",
    "untidy": "My sites, March\n\n# b.com\n A.ORG  # first\nb.org\na.org.\n\ufeffc.org\xa0\n",
    "one column": 'Domain\n"a.org"\n"b.org"\n"c.org"\n',
    "tranco": "1,a.org\n2,b.org\n3,c.org\n",
    "majestic": "GlobalRank,TldRank,Domain,TLD,IDN_Domain\n"
    "1,7,a.org,org,a.org\n2,8,b.org,org,b.org\n3,9,c.org,org,c.org\n",
    "semicolons": "sep=;\nTop sites;;\n;;\nRank;Domain;\n1,0;a.org;\n2,0;b.org;\n3,0;c.org;\n",
    "tabs": "Sites\t\n1.0\ta.org\n2.0\tb.org\n3.0\tc.org\n",
    "spaces": "  1  a.org\n  2  b.org\n  3  c.org\n",
    "quoted": '"# a note, quoted"\n"1", "a.org"\n"2", "b.org"\n"3", "c.org"\n',
    "notes": 'note,URL\n"see\nx.org, too",a.org\n"5"" disk",b.org\n,c.org\n',
    "stray quote": '1,"a.org\n2,b.org\n3,"c.org\n',
    "unknown header": "Nr;Seite\n1;a.org\n2;b.org\n3;c.org\n",
    "fenced": "```csv\n#1,a.org\n#2,b.org\n#3,c.org\n```\n",
    "joined": "rank,domain\n1,a.org\nrank,domain\n2,b.org\n3,c.org\n",
    "counts": "a.org,900\nb.org,50\nc.org,70\n",
    "empty columns": "a.org,,\nb.org,,\nc.org,,\n",
    "some with a comma": "a.org,\nb.org\nc.org\n",
    "title with a domain": "Source: tranco-list.eu,\n1,a.org\n2,b.org\n3,c.org\n",
    "title is a domain": "tranco-list.eu,\nrank,domain\n1,a.org\n2,b.org\n3,c.org\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "list").write_bytes(text.encode())
        return tmp_path / "list"

    return save


def ranked(path):
    return [(entry.rank, entry.site) for entry in read_site_list(path) if entry.urls]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sites(saved, form):
    entries = [(entry.rank, entry.site) for entry in read_site_list(saved(FORMS[form]))]
    assert entries == [(1, "a.org"), (2, "b.org"), (3, "c.org")]


@pytest.mark.parametrize("header", ["origin,rank\n", ""])
@pytest.mark.parametrize("rank", ["1000", '"1,000"', "1.000", "1000.0", "1 000", "1.00E+03"])
def test_crux_origins_are_used_as_given(saved, header, rank):
    path = saved(f"{header}https://www.a.org,{rank}\nhttp://b.org:81,5000\n")
    assert ranked(path) == [(1000, "https://www.a.org/"), (5000, "http://b.org:81/")]


def test_bad_rows_keep_their_line_and_rank(saved):
    entries = read_site_list(
        saved("1,com\n\n2,a.org\n3,bad-.org\n4,\n#REF!,b.org\n6,c.org\n7,d.org")
    )
    bad = [(entry.line, entry.rank) for entry in entries if entry.problem]
    assert bad == [(1, 1), (4, 3), (5, 4), (6, None)]


@pytest.mark.parametrize("first", ["com", "bad-.org", "ftp://A.org"])
def test_a_bad_first_row_is_not_a_title(saved, first):
    assert [entry.site for entry in read_site_list(saved(f"{first}\na.org"))] == [first, "a.org"]


@pytest.mark.parametrize(
    "text", ["http://a.org/x,y\nhttp://b.org/", "url\nhttp://a.org/x,1\nhttp://b.org/y,2"]
)
def test_a_url_may_hold_commas(saved, text):
    assert [site for _, site in ranked(saved(text))] == text.removeprefix("url\n").split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no sites"),
        ("rank,domain\n# none yet\n", "has no sites"),
        ("<html>\n<p>Not found", "has no sites .line 1"),
        ("a.org,x.org\nb.org,y.org", "columns 1 and 2"),
        ("http://a.org/x,1\nhttp://b.org/y,2", "ambiguous"),
    ],
)
def test_a_wrong_file_is_refused_before_any_entry(saved, text, message):
    with pytest.raises(InputError, match=message):
        next(read_site_list(saved(text)))


def test_any_text_gives_entries_or_a_message(saved):
    draw = random.Random(0)
    pieces = [*',;\t"\n\n #1/@[:²', "a.org", "http://b.org/", "url", "rank", "sep="]
    for _ in range(1000):
        try:
            entries = list(read_site_list(saved("".join(draw.choices(pieces, k=12)))))
        except InputError:
            continue
        assert all(bool(entry.urls) != bool(entry.problem) for entry in entries)
        assert len({entry.site for entry in entries}) == len(entries)


def test_opt_out(saved):
    opt_out = read_opt_out(saved("Domain\nA.org\n*.b.org\nhttps://x.c.org:81/p\n127.0.0.1:81"))
    covered = ["a.org", "w.w.a.org.:81", "b.org", "x.c.org", "127.0.0.1:81"]
    hosts = [*covered, "ba.org", "a.org.example", "c.org", "127.0.0.1:82"]
    assert [host for host in hosts if opt_out.covers(f"http://{host}/")] == covered


@pytest.mark.parametrize("text", ["", "# nobody yet\n", "domain,asked on\n"])
def test_an_opt_out_list_may_be_empty(saved, text):
    assert not read_opt_out(saved(text)).covers("http://a.org/")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a.org\nb org", 2),
        ("b,org", 1),
        ("b.org c.org\na.org\nd.org", 1),
        ("a.org\nb.org,c.org", 2),
    ],
)
def test_no_opt_out_is_passed_over(saved, text, line):
    with pytest.raises(InputError, match=f"Line {line} "):
        read_opt_out(saved(text))


def test_starts(saved):
    path = saved("URL\n/a,b\nindex.html\na.org/c\nhttp://jo:secret@b.org/#x\n/a,b\n")
    assert read_urls(path, "https://a.org/docs/") == [
        "https://a.org/a,b",
        "https://a.org/docs/index.html",
        "https://a.org/c",
        "http://b.org/",
    ]


@pytest.mark.parametrize(("text", "message"), [("/a\nftp://a.org", "Line 2"), ("", "no URLs")])
def test_bad_starts(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_urls(saved(text), "https://a.org/")
