import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import sync_playwright
from selectolax.lexbor import LexborHTMLParser

from benchmarks.measures import CHROMIUM_FLAGS
from crawlerlab.demo import DemoSite, serve
from tests.support.programs import need


@pytest.fixture
def server():
    with serve() as running:
        yield running


@pytest.fixture
def fetch(server):
    def request(path, host="demo.localhost", method="GET", form=None, cookie=""):
        headers = {"Host": f"{host}:{server.port}", "Cookie": cookie}
        connection.request("POST" if form else method, path, form and urlencode(form), headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response

    with closing(HTTPConnection("127.0.0.1", server.port, timeout=10)) as connection:
        yield request


def test_the_server_gives_the_truth_and_no_anchor_names_the_port(server, fetch):
    for path, page in server.site.truth().pages.items():
        response = fetch(path)
        assert response.status == page.status
        assert not response.will_close
        assert not LexborHTMLParser(response.text).css(f'a[href*=":{server.port}"]')


def test_hosts_tell_third_parties_and_sibling_sites_apart(server, fetch):
    assert f"http://metrics.localhost:{server.port}/tag.js" in fetch("/").text
    assert "ads.localhost" in fetch("/tag.js", "metrics.localhost").text
    assert fetch("/tag.js").status == fetch("/", "metrics.localhost").status == 404
    assert fetch("/out/partner").headers["Location"] == f"http://partner.localhost:{server.port}/"
    assert fetch("/about", "site-7.localhost").text == DemoSite(7).answer("/about").body
    assert "<h1>The Gazette</h1>" in fetch("/", "gazette-7.localhost").text


def test_head_has_a_length_and_no_body(fetch):
    length = int(fetch("/about", method="HEAD").headers["Content-Length"])
    assert length == len(fetch("/about").text.encode())


def test_logging_in_and_out(server, fetch):
    token = LexborHTMLParser(fetch("/login").text).css_first("[name=token]").attributes["value"]
    form = {"username": server.site.username, "password": server.site.password, "token": token}
    assert fetch("/login", form={**form, "password": "wrong"}).status == 403
    cookie = fetch("/login", form=form).headers["Set-Cookie"].partition(";")[0]
    for path in server.site.truth().members_only:
        assert (fetch(path).status, fetch(path, cookie=f"a=b; {cookie}").status) == (302, 200)
    assert "Max-Age=0" in fetch("/logout", cookie=cookie).headers["Set-Cookie"]


def test_the_contact_form_needs_suitable_values(fetch):
    assert fetch("/contact", form={"email": "x", "message": "hello"}).status == 422
    sent = fetch("/contact", form={"email": "x@mail.example", "message": "hello"})
    assert sent.headers["Location"] == "/contact/thanks"


def test_a_malformed_request_costs_only_its_connection(server, fetch):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as client:
        client.sendall(b"nonsense\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")
    assert fetch("/").status == 200


def test_a_busy_port_is_an_error(server):
    with pytest.raises(OSError, match="in use"), serve(port=server.port):
        pass


def test_the_command_prints_its_url_and_stops_quietly():
    command = [sys.executable, "-m", "crawlerlab.demo", "--seed", "4", "--latency", "0.01"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            port = urlsplit(process.stdout.readline().strip()).port
            with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
                connection.request("GET", "/about")
                assert connection.getresponse().read().decode() == DemoSite(4).answer("/about").body
                process.terminate()
                assert (process.wait(10), process.stderr.read()) == (0, b"")
        finally:
            process.kill()


def test_a_browser_reaches_every_state_and_the_injected_script(server):
    chromium = need("chromium", "apt-get install chromium")
    states = {state.name: state for state in server.site.truth().app_states}

    def clicks(state):
        return [*clicks(states[state.parent]), state.name] if state.parent else []

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        for state in states.values():
            tab.goto(server.url + "app/")
            for name in clicks(state):
                tab.click(f"#open-{name}")
            tab.wait_for_selector(f"#app[data-state={state.name}]")
            assert tab.title() == state.title
            if state.route:
                assert tab.url == server.url + state.route[1:]
                tab.reload()
                assert tab.title() == state.title
        tab.goto(server.url)
        assert tab.evaluate("window.impressions") == 1
