import gzip
import io

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from crawlerlab.watch.content import UnusableError
from tests.watch.helpers import png, view

PAGE = """<!doctype html><title>Shop</title><nav>Menu</nav>
<main><h1>Oak <b>ta</b>ble</h1><p class=ad>Buy<p>Price: <span id=price>€9</span>
<table><tr><td>wide<td>2 m</table><a href=/more>More</a></main>"""
JSON = '{"shop": {"items": [{"name": "oak", "price": 9}, {"name": "elm", "price": 12}]}}'
ATOM = (
    "<feed xmlns='http://www.w3.org/2005/Atom'><id>1</id><entry><title>Oak</title></entry></feed>"
)


def pdf(text, title):
    writer, stream, file = PdfWriter(), StreamObject(), io.BytesIO()
    page = writer.add_blank_page(200, 200)
    names = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(name) for key, name in names.items()})
    page["/Resources"][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
    stream.set_data(f"BT /F 12 Tf 10 100 Td ({text}) Tj ET".encode())
    page.replace_contents(stream)
    writer.add_metadata({"/Title": title})
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "noise",
    [
        "<script>now = 5</script><style>p {}</style><!-- 5 --><noscript>5</noscript>",
        "<template>5</template><input type=hidden value=5><dialog>5</dialog>",
        "<p hidden>5</p><p style='color: red; DISPLAY : none'>5</p>",
        "\n\t <div data-token=5>&nbsp;\u200b</div>",
    ],
)
def test_only_visible_text_counts(noise):
    assert view(f"<p>Café&shy;s</p>{noise}").digest == view("<p>Cafe\u0301s").digest


@pytest.mark.parametrize(
    ("keys", "lines"),
    [
        ("", ["Menu", "Oak table", "Buy", "Price: €9", "wide 2 m", "More"]),
        ('select = "#price"', ["€9"]),
        ('select = ["title", "h1", "b", "h1"]', ["Shop", "Oak table"]),
        ('select = "p"\nremove = ".ad"', ["Price: €9"]),
        ('select = "main"\nremove = ["//p", "table, td"]', ["Oak table", "More"]),
        ('select = "//table/tbody/tr/td[2]"', ["2 m"]),
        ('select = "//a/@href"', ["/more"]),
        ('select = "xpath:count(//p)"', ["2"]),
        ("select = 'p'\nignore = '€\\d+'", ["Buy", "Price:"]),
        ("select = 'p'\nignore_lines = '^Pr'", ["Buy"]),
        ("only_lines = '€'\nignore_case = true", ["price: €9"]),
    ],
)
def test_parts_of_a_page(keys, lines):
    assert view(PAGE, keys).lines == lines


def test_xpath_copes_with_markup_that_is_no_xml():
    assert view("<o:p @click=x>\x0bodd</o:p><p>even", 'select = "//p"').lines == ["even"]


@pytest.mark.parametrize(
    ("body", "content_type", "keys", "lines"),
    [
        (JSON, "application/json", 'select = "$.shop.items[*].price"', ["9", "12"]),
        (JSON, "text/plain", 'select = "$..items[?(@.price > 10)].name"', ['"elm"']),
        ('{"b": [1], "a": {}}', "application/json", "", ["a: {}", "b[]: 1"]),
        (
            '<script type="application/ld+json">{"a": 1}</script>',
            "text/html",
            "select = '$.a'",
            ["1"],
        ),
        (ATOM, "application/atom+xml", "", ["id: 1", "title: Oak"]),
        (ATOM, "text/xml", 'select = "//entry/title"', ["title: Oak"]),
        ("<rss><x:item>oak & elm</x:item></rss>", "text/xml", "", ["item: oak & elm"]),
        (ATOM, "text/xml", 'remove = "entry"', ["id: 1"]),
        ("é\r\n\r\nb".encode("cp1252"), "text/plain; charset=latin1", "", ["é", "b"]),
        (
            gzip.compress(b"http://a.localhost/\n", mtime=0),
            "application/gzip",
            "",
            ["http://a.localhost/"],
        ),
        (pdf("Fee: 10", "Monday"), "application/octet-stream", "", ["Fee: 10"]),
    ],
    ids=range(11),
)
def test_other_formats(body, content_type, keys, lines):
    assert view(body, keys, content_type).lines == lines


def test_unordered_json_keeps_each_record_together():
    def digest(body):
        return view(body, "ignore_order = true", "application/json").digest

    assert digest('[{"a": 1, "b": 2}, {"a": 3, "b": 4}]') == digest(
        '[{"b": 4, "a": 3}, {"a": 1, "b": 2}]'
    )
    assert digest('[{"a": 1, "b": 2}, {"a": 3, "b": 4}]') != digest(
        '[{"a": 1, "b": 4}, {"a": 3, "b": 2}]'
    )


def test_an_image_is_its_pixels():
    def digest(body):
        return view(body, content_type="image/png").digest

    assert digest(png()) == digest(png(compress_level=0)) != digest(png((0, 0, 1, 1)))


def test_xml_entities_are_not_read(tmp_path):
    (tmp_path / "private").write_text("hunter2")
    body = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]><a>b &e;</a>'
    assert view(body, content_type="text/xml").lines == ["a: b"]


@pytest.mark.parametrize(
    ("body", "content_type", "keys", "reason"),
    [
        (" \n", "text/html", "", "empty"),
        ("<div id=app></div>", "text/html", "", "render = true"),
        (PAGE, "text/html", 'select = "ul"', "nothing matches ul"),
        (PAGE, "text/html", 'expect = "in stock"', "expect"),
        ("<div>" * 6000, "text/html", "", "past a limit"),
        (JSON[:30], "application/json", 'select = "$.shop"', "not valid JSON"),
        ("[" * 100_000 + '"a"', "application/json", 'select = "$.a"', "not valid JSON"),
        (JSON, "application/json", 'select = "$.shop[3].x"', "nothing matches"),
        (ATOM[:70], "text/xml", 'select = "//none"', "nothing matches"),
        (pdf("Fee", "a")[:400], "application/pdf", "", "cut short"),
        (png((0, 0, 9, 9))[:90], "image/png", "", "damaged"),
    ],
    ids=range(11),
)
def test_unusable_responses(body, content_type, keys, reason):
    with pytest.raises(UnusableError, match=reason):
        view(body, keys, content_type)


def test_an_empty_part_of_a_good_page_is_usable():
    assert view("<h1>Offers</h1><ul></ul>", 'select = "ul"').lines == []


def test_a_selected_element_without_text_is_read_by_its_attributes():
    page = "<p>Shop <img src=sold-out.png alt=Stock>"
    assert view(page, 'select = "img"').lines == ["Stock sold-out.png"]
    assert view(page).lines == ["Shop"]
