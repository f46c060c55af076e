import ssl

import trustme

from tests.browser.hard_pages import greet, script

SOCKETS = """for (const path of ["closed", "logout", "open"])
  new WebSocket(`wss://site.localhost:{port}/${path}/WHO`).onmessage = event =>
    fetch(`/heard/WHO/${event.data}`);
new WebSocket("wss://foreign.localhost:{port}/foreign/WHO");
new WebSocket("wss://uncertified.localhost:{port}/uncertified/WHO");"""


def test_a_secure_socket_obeys_the_rules_and_has_credentials_only_at_home(
    serve, crawl, tmp_path, monkeypatch
):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("site.localhost", "foreign.localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    in_page, in_worker = (SOCKETS.replace("WHO", who) for who in ("page", "worker"))
    routes = {
        "/robots.txt": "User-agent: *\nDisallow: /closed/",
        "/": f"<script>{in_page}; new Worker('/worker.js')</script>",
        "/worker.js": script(in_worker),
        "*": lambda seen: greet(seen) if "Upgrade" in seen.headers else "",
    }
    site = serve(routes, tls=context)
    crawl(site.url, clicks=True, headers="X-Key: the-key-of-the-user", wait_seconds=3)
    keys = {s.target: s.headers["X-Key"] for s in site.requests if "Upgrade" in s.headers}
    assert keys == {
        **dict.fromkeys(("/open/page", "/open/worker"), "the-key-of-the-user"),
        **dict.fromkeys(("/foreign/page", "/foreign/worker")),
    }
    assert {"/heard/page/hello", "/heard/worker/hello"} <= {*site.targets()}
