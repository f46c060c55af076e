import gzip
import io
import zipfile
from random import Random

import pytest

from crawlerlab.errors import InputError
from crawlerlab.inputs import textfiles
from crawlerlab.inputs.textfiles import read_text
from crawlerlab.inputs.toml import read_toml

TEXT = "grün.example\n€ 5\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SAVED = {encoding: TEXT.encode(encoding) for encoding in ENCODINGS} | {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "utf-16 big-endian": f"\ufeff{TEXT}".encode("utf-16-be"),
    "gzip": gzip.compress(TEXT.encode("utf-16")),
    "zip": zipped({"a/": "", "a/x.csv": TEXT, "__MACOSX/a/._x.csv": "\0", ".DS_Store": "\0"}),
    "gzip in zip": zipped({"x.gz": gzip.compress(TEXT.encode())}),
}
REFUSED = {
    "damaged or incomplete": gzip.compress(TEXT.encode())[:-9],
    "incomplete archive": zipped({"a": TEXT})[:-30],
    "archive of 2 files": zipped({"a.csv": TEXT, "b.csv": TEXT}),
    "workbook.*as CSV": zipped({"[Content_Types].xml": "", "xl/workbook.xml": ""}),
    "mixes UTF-8.*Save all": "grün.example\n".encode() + "€ 5\n".encode("cp1252"),
    "rich text": rb"{\rtf1 example.org}",
    "not text": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
}


@pytest.mark.parametrize("form", SAVED)
def test_reads_a_file_however_it_was_saved(tmp_path, form):
    (tmp_path / "file").write_bytes(SAVED[form])
    assert read_text(tmp_path / "file", "list") == TEXT


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_short_list_is_never_misread(tmp_path, encoding):
    words = "bücher.example é.fr ñandú.es æøå.dk straße.de a.io 1,x.com 5€ a“b” 42".split()
    random = Random(1)
    for _ in range(200):
        text = "\n".join(random.choices(words, k=random.randint(1, 3)))
        (tmp_path / "file").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "file", "list") == text


@pytest.mark.parametrize("cause", REFUSED)
def test_names_the_cause_of_a_refusal(tmp_path, cause):
    (tmp_path / "file").write_bytes(REFUSED[cause])
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / "file", "list")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"a": data})])
def test_the_limit_applies_after_unpacking(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(textfiles, "MAX_FILE_BYTES", 2**20)
    (tmp_path / "file").write_bytes(pack(b"a" * (2**20 + 1)))
    with pytest.raises(InputError, match="more than 1 MiB"):
        read_text(tmp_path / "file", "list")


def test_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "file").write_text("a")
    assert read_text("~/file", "list") == "a"
    with pytest.raises(InputError, match="site list ~/other does not exist"):
        read_text("~/other", "site list")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path, "list")


def test_toml_from_notepad(tmp_path):
    (tmp_path / "file").write_bytes('a = "é"\r\n'.encode("utf-8-sig"))
    assert read_toml(tmp_path / "file", "grid") == {"a": "é"}


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("a = “b”", "curly quotes"),
        (r'a = "C:\sites"', "single quotes"),
        ("a = 1\na = 2", "each key once"),
        ("a = 1\nb = True", "line 2.*lower case"),
        ("a = " + "[" * 2000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_bad_toml_comes_with_a_remedy(tmp_path, text, remedy):
    (tmp_path / "file").write_bytes(text.encode())
    with pytest.raises(InputError, match=remedy):
        read_toml(tmp_path / "file", "grid")
