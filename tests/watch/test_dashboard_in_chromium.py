"""The dashboard, used through a real browser."""

import html
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest
import trustme
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from crawlerlab.fetch.messages import FetchResult
from crawlerlab.watch.dashboard.access import AccessControl
from crawlerlab.watch.dashboard.app import create_app
from crawlerlab.watch.dashboard.context import SweepRunner, Workspace
from crawlerlab.watch.watchlist import load
from tests.support.programs import need
from tests.support.servers import free_port, listening
from tests.support.sites import Answer
from tests.watch.helpers import HOME, png

PATIENCE_MILLISECONDS = 60_000
TOKEN = "correct-horse-battery"
PROXY = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate proxy.pem; ssl_certificate_key proxy.pem;
        location / {{ proxy_pass {address}; proxy_set_header Host $http_host; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def browser():
    program = need("chromium", "apt-get install chromium")
    rules = "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MILLISECONDS)
        yield playwright.chromium.launch(executable_path=program, args=[rules])


@pytest.fixture
def tab(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
    assert errors == []


@pytest.fixture
def runner(lab):
    """It starts no sweep until the test starts it."""
    workspace = Workspace(lab.list_path, lab.history_path)
    arguments = ["-a", "network=local", "-a", f"watches={lab.list_path}"]
    runner = SweepRunner(workspace, arguments, scheduled=False)
    yield runner
    if runner.is_alive():
        runner.stop()


@pytest.fixture
def address(runner):
    """A dashboard within this process, which is cheaper to start."""
    app = create_app(runner.workspace, runner, AccessControl("127.0.0.1"), "local")
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}/"
    server.shutdown()
    server.server_close()


def press(tab, name):
    """Press a button, and wait for the page that it leads to."""
    with tab.expect_navigation():
        tab.get_by_role("button", name=name, exact=True).last.click()


def save(tab, **fields):
    for label, value in fields.items():
        tab.get_by_label(label, exact=True).fill(value)
    press(tab, "Save")


def write_named(lab, *names):
    tables = (f'[[watch]]\nname = "{name}"\nurl = "{HOME}{name}"\n' for name in names)
    lab.list_path.write_text("".join(tables))


def names(lab):
    return [watch.name for watch in load(lab.list_path).watches]


def accept_dialogs(tab):
    asked = []
    tab.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    return asked


@contextmanager
def dashboard(lab, *arguments):
    command = [sys.executable, "-m", "crawlerlab", "dashboard", "watches.toml", "--port", "0"]
    command += ["-a", "network=local", *arguments]
    with subprocess.Popen(command, cwd=lab.list_path.parent, stdout=subprocess.PIPE) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline().decode())[0]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_add_check_compare_and_pause(lab, tab, serve):
    site = serve({"/": "<nav>Menu</nav><main>The oak table costs €120 today.</main>"})
    lab.list_path.write_text("# My watches\n")
    with dashboard(lab) as address:
        tab.goto(address)
        tab.get_by_role("link", name="Add a watch").click()
        tab.get_by_label("Address").fill(site.url)
        tab.get_by_label("Part").fill("main[")
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_role("alert")).to_contain_text("Part has 'main['")
        tab.get_by_label("Part").fill("main")
        tab.get_by_role("button", name="Save").click()
        expect(tab.locator("h1 .badge")).to_have_text("ok")  # It was due, so it was checked.

        site.routes["/"] = "<nav>New menu</nav><main>The oak table costs €125 today.</main>"
        tab.get_by_role("button", name="Check now").click()
        expect(tab.locator(".versions tbody tr")).to_have_count(2)
        tab.get_by_role("button", name="Compare").click()
        expect(tab.locator(".diff del")).to_have_text("€120")
        expect(tab.locator(".diff ins")).to_have_text("€125")
        expect(tab.locator(".diff del")).to_have_css("color", "rgb(166, 27, 41)")
        expect(tab.locator(".diff ins")).to_have_css("color", "rgb(17, 99, 43)")

        tab.goto(address)
        tab.locator("tbody").get_by_role("button", name="Pause").click()
        expect(tab.locator("tbody .badge")).to_have_text("paused")
    written = f'# My watches\n\n[[watch]]\nurl = "{site.url}"\nselect = "main"\npaused = true\n'
    assert lab.list_path.read_text() == written


def test_other_sites_and_watched_pages_get_nothing_done(lab, tab, serve):
    site = serve({})
    script = f"<script>fetch('{site.url}ran')</script><img src='{site.url}loaded'>"
    lab.write(f'name = "{script}"')
    lab.serve("<p>a", f"<p>{html.escape(script)}{script}")
    before = lab.list_path.read_text()
    with dashboard(lab, "--no-checks") as address:
        for path in ("", "watches/1", "watches/1/edit", "changes", "changes/1"):
            tab.goto(address + path)
            expect(tab.locator("main")).to_contain_text(script)
        with tab.expect_download() as download:
            tab.evaluate("location = '/raw?version=2'")
        assert download.value.suggested_filename == "version-2.txt"
        assert site.requests == []

        # Even with the form's secrets, which it could not have read.
        tab.goto(address)
        fields = tab.locator("form[action*=pause]").inner_html()
        site.routes["/"] = f"<form method=post action={address}watches/1/pause>{fields}</form>"
        tab.goto(site.url)
        tab.get_by_role("button").click()
        expect(tab.get_by_role("alert")).to_contain_text("another site")
        assert tab.goto(address.replace("127.0.0.1", "rebound.localhost")).status == 400
    assert lab.list_path.read_text() == before


def test_logging_in_and_sliding_between_two_pictures(lab, tab):
    for box in (None, (0, 0, 400, 50)):
        body = png(box, size=(400, 200))
        lab.sweep(FetchResult(HOME, 200, headers={"content-type": "image/png"}, body=body))
    with dashboard(lab, "--no-checks", "--token", "correct-horse-battery") as address:
        tab.goto(address)
        tab.get_by_label("Token").fill("correct-horse-battery")
        tab.get_by_role("button", name="Log in").click()
        tab.get_by_role("link", name="changed").click()
        tab.get_by_role("slider").fill("20")
        expect(tab.locator(".slider .old")).to_have_css("clip-path", re.compile("80%"))
        tab.get_by_role("button", name="Side by side").click()
        expect(tab.locator(".slider")).to_be_hidden()
        expect(tab.locator(".pair img").last).to_have_js_property("naturalWidth", 400)
        tab.get_by_role("button", name="Differences").click()
        expect(tab.locator(".marks img")).to_have_js_property("naturalWidth", 400)


def test_edits_keep_every_comment(lab, tab, address):
    first = '[[watch]]\nurl = "a.localhost"\n[watch.headers]\nX-Key = "1"\n\n'
    second = '# Prices\n[[watch]]\nurl = "b.localhost"\npaused = true # May\nselect = "p" # why\n'
    lab.list_path.write_text(first + second)
    accept_dialogs(tab)
    tab.goto(address + "watches/1")
    press(tab, "Delete")
    assert lab.list_path.read_text() == second
    press(tab, "Resume")
    tab.get_by_role("link", name="Edit").click()
    save(tab, Part="")
    assert lab.list_path.read_text() == '# Prices\n[[watch]]\nurl = "b.localhost"\n# May\n# why\n'


def test_an_open_page_stays_with_its_watch(lab, tab, address):
    write_named(lab, *"abcdefghijkl")
    other = tab.context.new_page()
    asked, _ = accept_dialogs(tab), accept_dialogs(other)
    tab.goto(address + "watches/11")
    other.goto(address + "watches/2")
    with tab.expect_response(tab.url):  # The page brings itself up to date.
        press(other, "Delete")
    press(tab, "Delete")
    assert "“k”" in asked[0]
    assert names(lab) == list("acdefghijl")


def test_a_new_path_keeps_the_login(lab, tab, address):
    lab.list_path.write_text('[[watch]]\nurl = "http://me:pw@a.localhost/old"\n')
    tab.goto(address + "watches/1/edit")
    save(tab, Address="http://a.localhost/new")
    assert "http://me:pw@a.localhost/new" in lab.list_path.read_text()


def test_a_past_change_is_shown_as_it_was_reported(lab, tab, address):
    lab.serve("<h1>Shop</h1><p>Oak costs €120", "<h1>Shop</h1><p>Oak costs €125")
    tab.goto(address + "watches/1/edit")
    save(tab, Part="h1")
    tab.goto(address + "changes/1")
    expect(tab.locator(".diff :is(del, ins)")).to_have_text(["€120", "€125"])


def test_history_follows_an_edit_and_not_a_new_watch(lab, tab, address):
    lab.serve("<p>a", "<p>b")
    tab.goto(address + "watches/1/edit")
    save(tab, Name="Shop", Address=f"{HOME}moved")
    lab.pages["/moved"] = "<p>c"
    lab.sweep(recheck=None)
    expect(tab.locator("h1 .badge")).to_have_text("ok")
    expect(tab.locator(".events .badge")).to_have_text(["changed"])

    accept_dialogs(tab)
    press(tab, "Delete")
    tab.get_by_role("link", name="Add a watch").click()
    save(tab, Name="Shop", Address=f"{HOME}moved")
    expect(tab.locator("h1 .badge")).to_have_text("new")
    lab.pages["/moved"] = "<p>d"
    assert lab.sweep(recheck=None) == []
    expect(tab.locator("h1 .badge")).to_have_text("ok")
    expect(tab.locator(".events .badge")).to_have_count(0)


def test_saving_twice_adds_one_watch(lab, tab, address):
    tab.goto(address + "watches/new")
    tab.get_by_label("Address").fill(f"{HOME}new")
    # The first of two clicks has reached the server, and its answer is still on the way.
    tab.evaluate("fetch(form.action, {method: 'POST', body: new FormData(form)}).then(() => 0)")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Save").dblclick()
    assert [watch.url for watch in load(lab.list_path).watches] == [HOME, f"{HOME}new"]


def test_saving_after_an_outside_edit_keeps_both(lab, tab, address):
    lab.write('name = "Shop"')
    tab.goto(address + "watches/1/edit")
    lab.write('name = "Shop"\nevery = "2h"\nselect = "h1"', top='[[watch]]\nurl = "a.localhost"')
    save(tab, Part="main")
    expect(tab.get_by_role("alert")).to_contain_text(
        "Part was changed elsewhere meanwhile, to “h1”"
    )
    save(tab)
    watches = load(lab.list_path).watches
    assert [(watch.selection, watch.every) for watch in watches] == [("", None), ("main", 7200)]


def test_a_queued_check_is_for_its_own_watch_alone(lab, tab, address, runner, serve):
    site = serve({"*": "<p>a"})
    write_named(lab, "doomed", "other", "edited")
    lab.list_path.write_text(lab.list_path.read_text().replace(HOME, site.url))
    lab.pages = {f"{site.url}{name}": "<p>a" for name in names(lab)}
    lab.sweep()
    accept_dialogs(tab)
    tab.goto(address + "watches/1")
    press(tab, "Check now")
    press(tab, "Delete")
    tab.goto(address + "watches/2/edit")
    save(tab, Name="all")
    runner.start()
    expect(tab.locator("#activity")).to_contain_text("checks on request")
    expect(tab.get_by_role("alert")).to_have_count(0)
    assert site.targets() == ["/edited"]


def test_previewing_and_picking_run_none_of_the_pages_scripts(lab, tab, address, serve):
    script = "<script>fetch('/ran')</script><img src=/none onerror=\"fetch('/ran')\">"
    text = f"<nav>{html.escape(script)}</nav><p class=price>€120<div><p>Oak<p>Seen 7 times</div>"
    style = ".price { position: absolute; inset: 300px 0 auto 600px; height: 90px; margin: 0 }"
    site = serve(
        {
            "/": f"<title>Oak & elm</title><link rel=stylesheet href=/s.css>{text}{script}",
            "/s.css": Answer(style, headers={"Content-Type": "text/css"}),
            "/reading": "<title>Oak & elm</title>",
        }
    )
    tab.goto(address)
    bookmarklet = tab.locator("#bookmarklet").get_attribute("href")
    tab.goto(f"{site.url}reading")
    site.requests.clear()
    with tab.context.expect_page() as opened:
        tab.evaluate("link => { location = link }", bookmarklet)
    tab = opened.value
    expect(tab.get_by_label("Address")).to_have_value(f"{site.url}reading")
    expect(tab.get_by_label("Name")).to_have_value("Oak & elm")
    expect(tab.locator("#preview-note")).to_contain_text("Load the page")
    assert (set(site.targets()) - {"/favicon.ico"}, names(lab)) == (set(), [""])
    assert tab.evaluate("opener") is None

    tab.get_by_label("Address").fill(site.url)
    tab.get_by_role("button", name="Pick in a picture").click()
    tab.locator("#picture").click(position={"x": 900, "y": 350})
    tab.get_by_role("button", name="Watch this").click()
    expect(tab.get_by_label("Part")).to_have_value("p.price")
    shown = tab.locator("#preview-lines p")
    expect(shown).to_have_text(["€120"])
    tab.get_by_label("Part").fill("")
    tab.get_by_role("button", name="Pick in a picture").press("Enter")
    expect(tab.locator("#picture")).to_be_focused()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        tab.keyboard.press(key)
    expect(shown).to_have_text(["Oak", "Seen 7 times"])

    tab.get_by_label("Text", exact=True).fill(r"\d+ times")
    expect(shown).to_have_text(["Oak", "Seen"])
    tab.get_by_label("Part").fill("nav")
    expect(shown).to_have_text([script])
    tab.get_by_label("Part").fill("h6")
    expect(tab.locator("#preview-note")).to_contain_text("would fail: nothing matches h6")
    tab.get_by_label("Text", exact=True).fill("(")
    expect(tab.locator("[aria-invalid=true]")).to_have_accessible_description(
        re.compile("^Text has a bad regular expression")
    )
    assert (site.targets().count("/"), site.targets().count("/ran")) == (1, 0)


def test_a_held_key_saves_no_form_that_a_link_has_filled_in(lab, tab, address):
    tab.keyboard.down("Enter")
    tab.goto(f"{address}watches/new?url={HOME}offered#url")
    expect(tab.get_by_role("button", name="Save")).to_be_enabled()
    tab.get_by_label("Address").focus()
    tab.keyboard.down("Enter")
    tab.keyboard.up("Enter")
    tab.get_by_label("Name").fill("Mine")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    assert names(lab) == ["", "Mine"]


def test_reading_a_change_and_ignoring_its_like(lab, tab, address):
    lab.serve(*(f"<p>€120<p>Updated at 9:{minute}" for minute in (10, 20, 30, 40)))
    tab.goto(address)
    tab.get_by_role("link", name="Unread 3").click()
    press(tab, "Mark read")
    tab.locator(".events .name").first.click()
    expect(tab.get_by_role("link", name="Unread 1")).to_be_visible()
    press(tab, "Ignore changes like this")
    assert lab.serve("<p>€120<p>Updated at 11:05", "<p>€99<p>Updated at 12:00") == [[], ["changed"]]
    tab.get_by_role("link", name=re.compile("^Unread")).click()
    press(tab, "Mark all as read")
    expect(tab.locator("main")).to_contain_text("You have read everything")


def test_tagging_sorting_and_deleting_many_by_keyboard(lab, tab, address):
    write_named(lab, *(f"w{number:03}" for number in range(103)))
    asked = accept_dialogs(tab)
    tab.goto(address + "?sort=name")
    with tab.expect_navigation():
        tab.locator("#sort-name").press("Enter")
    for name in ("w102", "w100"):
        tab.get_by_label(f"Select {name}").press("Space")
    with tab.expect_navigation():
        tab.keyboard.type("ashops\n")
    with tab.expect_navigation():
        tab.get_by_role("link", name="shops 2").press("Enter")
    expect(tab.locator("tbody .name")).to_have_text(["w102", "w100"])
    with tab.expect_navigation():
        tab.get_by_role("button", name="Pause").first.press("Enter")
    expect(tab.get_by_role("button", name="Resume")).to_be_focused()

    tab.goto(address + "?status=new")
    tab.get_by_label("Select every watch").press("Space")
    tab.get_by_label("All 102 that match").press("Space")
    press(tab, "Delete")
    assert "all 102 watches" in asked[0]
    assert [(w.name, w.tags) for w in load(lab.list_path).watches] == [("w102", ("shops",))]


def test_every_control_fits_on_a_phone(lab, tab, address, hook):
    lab.write(f'name = "{"Long" * 30}"\ntags = ["shops", "wood"]', top=f'notify = "{hook.url}"')
    hook.refuse = lambda payload: True
    lab.serve("<p>a", f"<p>{'b' * 200}")
    tab.set_viewport_size({"width": 390, "height": 800})
    outside = """controls => controls.filter(control => {
        const {left, right} = control.getBoundingClientRect();
        return left < 0 || right > 390;
    }).map(control => control.outerHTML)"""
    for path in ("changes?unread", "changes/1", "channels", "watches/1", "watches/1/edit", ""):
        tab.goto(address + path)
        if not path:
            tab.get_by_label("Select every watch").check()
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        controls = tab.locator("button, .button, nav a, input, select, textarea")
        assert controls.evaluate_all(outside) == []
    expect(tab.get_by_role("alert")).to_contain_text("1 alert has not been delivered")


def test_behind_nginx_with_tls(lab, tab, tmp_path):
    program, port = need("nginx", "apt-get install nginx"), free_port()
    certificate = trustme.CA().issue_cert("watch.localhost")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "proxy.pem")
    flags = ("--no-checks", "--token", TOKEN, "--allow-host", "watch.localhost")
    front = f"https://watch.localhost:{port}/"
    with ExitStack() as behind:
        config = PROXY.format(port=port, address=behind.enter_context(dashboard(lab, *flags)))
        (tmp_path / "nginx.conf").write_text(config)
        with listening([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"], port):
            tab.goto(f"{front}watches/new?url=http://a.localhost/%3Fb%3D1%26c")
            for token in ("wrong", TOKEN):
                tab.get_by_label("Token").fill(token)
                press(tab, "Log in")
            save(tab)
            assert tab.url.startswith(f"{front}watches/")
            assert load(lab.list_path).watches[1].url == "http://a.localhost/?b=1&c"
            (cookie,) = tab.context.cookies()
            assert cookie["secure"]

            press(tab, "Log out")
            tab.context.add_cookies([cookie])
            assert tab.goto(front).status == 401
            tab.get_by_label("Token").fill(TOKEN)
            press(tab, "Log in")
            behind.close()
            expect(tab.get_by_role("alert")).to_contain_text("server has stopped")
