import zipfile

import openpyxl

from crawlerlab.reports.exports import export
from crawlerlab.reports.exports import workbook as xlsx
from tests.reports.awkward import FORMULAS, SCRIPT_TITLE
from tests.reports.helpers import report_of


def workbook(path, folder, table=None):
    export(path, folder / "book.xlsx", table)
    return openpyxl.load_workbook(folder / "book.xlsx")


def column(sheet, heading):
    return next(cells[1:] for cells in sheet.columns if cells[0].value == heading)


def test_the_workbook_agrees_with_the_report(demo, tmp_path):
    book, report = workbook(demo.path, tmp_path), report_of(demo.path)
    summary, totals = dict(book["Summary"].values), report["totals"]
    assert book.sheetnames[0] == "Summary"
    assert summary["Visits"] == totals["visits"] == book["Pages"].max_row - 1
    assert summary["References"] == sum(c.value for c in column(book["Targets"], "Occurrences"))
    assert summary["Broken targets"] == book["Broken targets"].max_row - 1
    assert summary["Command"] == report["command"]
    assert summary["Note"].startswith("Not checked: external links")
    assert all(summary[f"Sheet {name}"].partition(". Each")[2] for name in book.sheetnames[1:])


def test_broken_links_come_before_those_that_could_not_be_verified(awkward, tmp_path):
    sheet = workbook(awkward.path, tmp_path, "broken_links")["Broken links"]
    verdicts = [cell.value for cell in column(sheet, "Verdict")]
    assert verdicts == ["broken"] * 12 + ["unverified"] * 2


def test_the_page_to_repair_is_a_hyperlink_and_counts_toward_the_limit(
    awkward, monkeypatch, tmp_path
):
    monkeypatch.setattr(xlsx, "MAX_HYPERLINKS", 10)
    parts = workbook(awkward.path, tmp_path, "broken_links").worksheets[:-1]
    assert [sum(bool(c.hyperlink) for row in part for c in row) for part in parts] == [9, 10, 8]
    assert all(cell.hyperlink for part in parts for cell in column(part, "Source"))


def test_no_cell_is_a_formula_and_only_web_urls_are_hyperlinks(awkward, tmp_path):
    book = workbook(awkward.path, tmp_path)
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {cell.data_type for cell in cells} <= {"s", "n", "inlineStr"}
    assert {cell.hyperlink.target[:7] for cell in cells if cell.hyperlink} == {"http://"}
    assert {SCRIPT_TITLE, *FORMULAS[:-1]} <= {c.value for c in column(book["Pages"], "Title")}


def test_hyperlinks_past_excels_limit_go_to_another_sheet(demo, edited, tmp_path):
    script = """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 65535)
        INSERT INTO url SELECT 1000000 + i, 1, 'http://a.test/' || i FROM n;
        DELETE FROM skip;
        INSERT INTO skip SELECT id, '', 'depth' FROM url WHERE id > 1000000;
    """
    path = edited(demo, script)
    export(path, tmp_path / "book.xlsx", "skipped")
    with zipfile.ZipFile(tmp_path / "book.xlsx") as book:
        parts = [book.read(f"xl/worksheets/sheet{number}.xml") for number in (1, 2)]
    assert [part.count(b"<hyperlink ") for part in parts] == [65_530, 5]


def test_rows_past_the_limit_go_to_another_sheet(awkward, monkeypatch, tmp_path):
    monkeypatch.setattr(xlsx, "MAX_ROWS", 10)
    book = workbook(awkward.path, tmp_path, "links")
    parts = [sheet for sheet in book if sheet.title.startswith("Links")]
    assert max(sheet.max_row for sheet in parts) == 11
    found = [cell.value for sheet in parts for cell in column(sheet, "URL")]
    assert found == awkward.column("SELECT url FROM links")


def test_text_past_the_cell_limit_is_kept_whole(awkward, edited, tmp_path):
    title = "=" + "🦓" * 17_000 + "end"
    book = workbook(edited(awkward, f"UPDATE visit SET title = '{title}' WHERE seq = 1"), tmp_path)
    assert xlsx.LONG_TEXTS in column(book["Pages"], "Title")[0].value
    whole = {}
    for sheet, *_, part in list(book[xlsx.LONG_TEXTS].values)[1:]:
        whole[sheet] = whole.get(sheet, "") + part
    assert whole == {"Pages": title, "Page facts": title}
    texts = (str(value) for sheet in book for row in sheet.values for value in row)
    assert max(len(text.encode("utf-16-le")) // 2 for text in texts) <= 32_767
