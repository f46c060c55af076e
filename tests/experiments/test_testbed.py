from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlerlab.errors import InputError, WorkError
from crawlerlab.experiments.testbed.apps.documents import documents
from crawlerlab.experiments.testbed.description import read_app
from crawlerlab.experiments.testbed.instance import golden_folder
from tests.experiments.helpers import get, listening, need_php, started, write
from tests.support.programs import need

STATIC = 'start = ["{python}", "-m", "http.server", "--bind", "127.0.0.1", "{port}"]\n'
PHP = """
source = "{here}"
health = "/static.txt"
start = ["php", "-c", "{probes}/php.ini", "-S", "127.0.0.1:{port}", "-t", "{here}",
    "{probes}/probe.php"]
"""


def test_state_is_prepared_once_and_each_start_gets_its_own(tmp_path):
    steps = """
        prepare = ["sh", "-c", "echo golden > page; echo x >> '{here}/prepared'"]
        reset = ["sh", "-c", 'echo "$TESTBED_PORT" >> "$TESTBED_STATE/page"']
    """
    write(tmp_path, STATIC + steps, "own.toml")

    def visit(_):
        with started("own.toml", tmp_path) as instance:
            assert get(instance, "/page") == (200, f"golden\n{instance.port}\n")
            assert instance.coverage() is None
        assert not listening(instance.port)

    with ThreadPoolExecutor(2) as executor:
        list(executor.map(visit, range(3)))
    assert (tmp_path / "prepared").read_text() == "x\n"


def test_a_failed_preparation_is_explained_and_leaves_nothing_half_made(tmp_path):
    script = "echo half >> page; cat '{here}/part' >> page"
    write(tmp_path, f'{STATIC}prepare = ["sh", "-c", "{script}"]', "own.toml")
    failure = "prepare step 1 ended with status 1: cat: "
    with pytest.raises(WorkError, match=failure), started("own.toml", tmp_path):
        pass
    write(tmp_path, "whole", "part")
    with started("own.toml", tmp_path) as instance:
        assert get(instance, "/page")[1] == "half\nwhole"


def test_a_server_that_stops_is_quoted(tmp_path):
    write(tmp_path, 'start = ["sh", "-c", "echo no licence; exit 3"]', "own.toml")
    with pytest.raises(WorkError, match="own stopped: no licence"), started("own.toml", tmp_path):
        pass


def test_a_missing_package_gets_its_install_command(tmp_path):
    needs = '[[needs]]\ncheck = ["no-such-program"]\ninstall = "apt-get install it"'
    with pytest.raises(InputError, match="Run: apt-get install it"):
        read_app(write(tmp_path, STATIC + needs, "own.toml")).check_needs()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "start: missing"),
        ('start = "php -S"', "start: write a command as a list"),
        ('start = ["php", "{prot}"]', "start: unknown placeholder {prot}. Did you mean port"),
        (STATIC + 'helth = "/"', "helth: unknown key. Did you mean health"),
        (STATIC + 'home = "index.php"', "home: must be a percent-encoded path"),
        (STATIC + 'host = "example.org"', "host: must be 127.0.0.1"),
        (STATIC + 'exclude = ["("]', "exclude: has a bad regular expression, '('"),
        (STATIC + 'files = ["no.php"]', "files: there is no file"),
        (STATIC + 'files = ["."]', "files: '.' holds this file"),
        (STATIC + '[login]\npage = "/"\nfields = {a = "b"}', "login.expect: missing"),
    ],
)
def test_a_mistake_in_an_application_file_is_reported_with_its_key(tmp_path, text, expected):
    with pytest.raises(InputError) as error:
        read_app(write(tmp_path, text, "own.toml"))
    assert f"own.toml: {expected}" in str(error.value)


def test_the_php_probe_writes_one_record_however_a_request_ends(tmp_path):
    need_php()
    pages = {
        "plain": "if (isset($_GET['no'])) {\necho 'no';\n}\necho 'yes';",
        "hook": "register_shutdown_function(function () {\necho 'late';\n});",
        "exits": "register_shutdown_function(function () {\nexit('bye');\n});",
        "throws": "$before = 1;\nmissing();\n$after = 1;",
    }
    for name, code in pages.items():
        write(tmp_path, f"<?php\n{code}", f"{name}.php")
    write(tmp_path, "text", "static.txt")
    write(tmp_path, PHP, "own.toml")
    paths = [*(f"/{name}.php" for name in pages), "/static.txt", "/absent.txt"]
    with started("own.toml", tmp_path) as instance:
        answers = [get(instance, path, visit) for visit, path in enumerate(paths, 1)]
        coverage = instance.coverage()
        assert [label for label in coverage.labels if label.isdecimal()] == list("123456")
        assert coverage[1] == {("plain.php", 2), ("plain.php", 5)}
        assert ("hook.php", 3) in coverage[2]
        assert ("exits.php", 3) in coverage[3]
        assert coverage[4] == {("throws.php", 2), ("throws.php", 3)}
        assert coverage[5] == set()
    assert answers[:5] == [(200, "yes"), (200, "late"), (200, "bye"), (500, ""), (200, "text")]


def test_the_python_probe_leaves_out_imports_and_earlier_requests(tmp_path):
    source = """def application(environ, start_response):
    start_response("200 OK", [])
    if environ["PATH_INFO"] == "/a":
        yield b"a"
    else:
        yield b"b"
"""
    write(tmp_path, source, "site_code.py")
    app = """
        source = "{state}"
        prepare = ["cp", "{here}/site_code.py", "."]
        start = ["{python}", "{probes}/wsgi.py", "site_code:application"]
    """
    write(tmp_path, app, "own.toml")
    with started("own.toml", tmp_path) as instance:
        assert [get(instance, "/a", 1), get(instance, "/b", 2)] == [(200, "a"), (200, "b")]
        lines = {seq: {line for _, line in ran} for seq, ran in instance.coverage().items()}
    assert lines == {1: {2, 3, 4}, 2: {2, 3, 6}}


def test_logging_in_sends_the_forms_token_and_a_password_from_the_environment(
    tmp_path, monkeypatch
):
    need_php()
    page = """<?php session_start();
        $token = $_SESSION['token'] ??= uniqid();
        $_SESSION['in'] ??= $_POST == ['token' => $token, 'word' => 'sesame'] ?: null;
        echo $_SESSION['in'] ? 'Welcome' : "<form><input name=q></form>
            <form method=post><input type=hidden name=token value=$token><input name=word></form>";
    """
    write(tmp_path, page, "index.php")
    write(tmp_path, "", "static.txt")
    login = '[login]\npage = "/"\nfields = {word = "env:WORD"}\nexpect = "Welcome"'
    write(tmp_path, PHP + login, "own.toml")
    monkeypatch.setenv("WORD", "sesame")
    with started("own.toml", tmp_path) as instance:
        assert get(instance, "/") == (200, "Welcome")
    monkeypatch.setenv("WORD", "barley")
    with pytest.raises(WorkError, match="lacks 'Welcome'"), started("own.toml", tmp_path):
        pass


@pytest.mark.parametrize(
    ("name", "path", "text", "file"),
    [
        ("adminer", "/adminer/?username=testbed&db=testbed&select=topics", "rivers", "select.inc"),
        ("wordpress", "/wp-admin/edit.php", "author2", "wp-admin/edit.php"),
        ("mediawiki", "/index.php?title=Category:Rivers", "All about rivers", "CategoryViewer"),
    ],
)
def test_a_built_in_application_serves_its_documents(tmp_path, name, path, text, file):
    need_php()
    need(f"/usr/share/{name}", f"apt-get install --no-install-recommends {name}")
    with started(name, tmp_path) as instance:
        status, page = get(instance, path, 1)
        assert status == 200
        assert text in page
        assert any(file in ran for ran, _ in instance.coverage()[1])


def test_roundup_serves_its_documents_to_a_user_and_keeps_mail_in_a_file(tmp_path):
    pytest.importorskip("roundup")
    with started("roundup", tmp_path) as instance:
        status, page = get(instance, "/issue60", 1)
        assert status == 200
        assert documents()[59]["title"] in page
        assert "Logout" in page
        assert any("templating.py" in ran for ran, _ in instance.coverage()[1])
    mail = golden_folder(instance.app) / "state/tracker/mail.log"
    assert "TO: author2@testbed.invalid" in mail.read_text()


def test_two_applications_whose_files_read_the_same_keep_their_own_state(tmp_path):
    for version in ("old", "new"):
        (folder := tmp_path / version).mkdir()
        write(folder, version, "page")
        write(folder, STATIC + 'prepare = ["cp", "{here}/page", "."]', "own.toml")
        with started("own.toml", folder) as instance:
            assert get(instance, "/page") == (200, version)


def test_a_listed_folder_stands_for_its_files_and_their_names(tmp_path):
    (tmp_path / "www/__pycache__").mkdir(parents=True)
    page = write(tmp_path, "one", "www/a.php")
    file = write(tmp_path, STATIC + 'files = ["www"]', "own.toml")
    first = read_app(file).fingerprint()
    write(tmp_path, "", "www/__pycache__/a.pyc")
    assert read_app(file).fingerprint() == first
    page.write_text("two")
    edited = read_app(file).fingerprint()
    page.rename(page.with_name("b.php"))
    assert len({first, edited, read_app(file).fingerprint()}) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('start = ["no-such-program"]', "start: the program no-such-program is missing"),
        (
            STATIC + 'login = {page = "/", expect = "a", fields = {word = "env:UNSET_WORD"}}',
            "login.fields.word needs the environment variable UNSET_WORD",
        ),
    ],
)
def test_what_every_cell_would_lack_is_found_beforehand(tmp_path, text, expected):
    with pytest.raises(InputError, match=expected):
        read_app(write(tmp_path, text, "own.toml")).check_needs()
