import gzip
from io import BytesIO

import pytest
from warcio import StatusAndHeaders, WARCWriter

from crawlerlab.analysis.simulation.edges import read_edges
from crawlerlab.analysis.simulation.policies import study_policies
from crawlerlab.errors import InputError
from tests.support.sites import page

A, B, C = "http://a.test/", "http://a.test/b?x=1,2", "http://c.test/"


def graph_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "edges").write_text(text, encoding=encoding)
    pages = read_edges(tmp_path / "edges")
    return {page.final_url: [link.url for link in page.links] for page in pages}


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\t{B}\n{B}\t{C}\n",
        f"# comment\n{A}  {B}\r\n\r\n{B} {C}#part",
        f'source,target\n{A},"{B}"\n"{B}",{C}\n,\n',
        f"My links\n\nweight;To URL;From URL\n1;{B};{A}\nweight;To URL;From URL\n2;{C};{B}",
        f"sep=;\n1;{A};{B}\n2;{B};{C}\n",
        "a.test/\ta.test/b?x=1,2\nHTTP://A.TEST:80/b?x=1,2\thttp://c.test\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_edge_list_reads_the_same_however_it_is_saved(tmp_path, text, encoding):
    assert graph_of(tmp_path, text, encoding) == {A: [B], B: [C]}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("% a header line\n1 2\n2 3\n3\n", "123"),
        ("1\t2\n2\t1 000\n1E+03\n", ("1", "2", "1000")),
        ("from,to\nx,y\ny,z\nz,\n", "xyz"),
        ("x y\ny z\nz\n", "xyz"),
        ("/x,/y\n/y,/z\n/z\n", "xyz"),
    ],
)
def test_nodes_need_not_be_urls(tmp_path, text, names):
    first, second, third = (f"http://graph.invalid/{name}" for name in names)
    assert graph_of(tmp_path, text) == {first: [second], second: [third], third: []}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a run file, a WARC file or an edge list"),
        ("Dear reader, this is a letter.\nIt has no edges at all.\n", "or an edge list"),
        ("n/a\t1\n1\t2\n2\t3\n", "Line 1 .* 'n/a'"),
        ("1,example.org\n2,example.net\n", "or an edge list"),
        (f"{A},{C}\n{C},{A}\n{C},oops\n", "Line 3 .* 'oops'"),
    ],
)
def test_other_text_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        graph_of(tmp_path, text)


@pytest.fixture
def warc():
    file = BytesIO()
    writer = WARCWriter(file, gzip=False)

    def add(path, status, body="", **headers):
        head = StatusAndHeaders(
            status, [("Content-Type", "text/html"), *headers.items()], "HTTP/1.1"
        )
        record = writer.create_warc_record(
            A + path, "response", BytesIO(body.encode()), len(body), http_headers=head
        )
        writer.write_record(record)
        return record.rec_headers["WARC-Payload-Digest"], head

    add("", "200 OK", page("/old", "/gone", "/two/", "/unarchived", body="<img src=/i.png>"))
    add("old", "301 Moved", Location="/one/")
    add("gone", "404 Not Found", page("/never"))
    digest, head = add("one/", "200 OK", page("next"))
    revisit = writer.create_revisit_record(f"{A}two/", digest, f"{A}one/", "2026", head)
    writer.write_record(revisit)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_warc_gives_pages_redirects_and_duplicates(tmp_path, warc, pack):
    (tmp_path / "archive").write_bytes(pack(warc))
    study = study_policies(tmp_path / "archive", sizes=[3], trials=1)
    assert (study.source_nodes, study.cited_nodes) == (3, 7)
    assert [row[:1] + row[3:5] for row in study.contrast] == [
        ("link crawl", 3, 7),
        ("content crawl", 2, 6),
    ]
    assert study.contrast[0].not_recorded_share == 3 / 8


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("lost_bytes", [10, 30, 200])
def test_a_warc_that_is_cut_short_is_refused(tmp_path, warc, pack, lost_bytes):
    (tmp_path / "archive").write_bytes(pack(warc)[:-lost_bytes])
    with pytest.raises(InputError, match="cut short"):
        study_policies(tmp_path / "archive", trials=1)


def test_a_header_alone_is_not_an_edge(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\n")
    with pytest.raises(InputError, match="a header and no edges"):
        read_edges(tmp_path / "edges.csv")
