"""The address guard, TLS, proxies and credentials. Every name here means our own server."""

import os
import ssl
import subprocess
import sys

import pytest
import trustme

from tests.support.commands import crawl_arguments, query
from tests.support.sites import page, redirect


def test_only_the_named_target_may_be_private(serve, crawl):
    scripts = ["/own.js", "http://cdn.localhost:{port}/cdn.js", "http://127.0.0.1:{port}/ip.js"]
    home = page("/hop", body="".join(f'<script src="{url}"></script>' for url in scripts))
    elsewhere = redirect("http://other.localhost:{port}/")
    site = serve({"/": home, "/hop": elsewhere, "/robots.txt": "", "*": "x"})
    run = crawl(site.url, network="public", scope="all", robots="ignore")
    assert run.column("SELECT sha512 IS NOT NULL FROM scripts") == [1, 0, 0]
    assert run.pages["/hop"] == (None, "network")

    site.routes["/robots.txt"] = elsewhere
    assert "network=any" in crawl(site.url, network="public", status=1).err
    assert {seen.host for seen in site.requests} == {"site.localhost"}


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def tls_site(serve, authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("www.site.localhost").configure_cert(context)
    return serve({"/": page("/a"), "/a": "a"}, tls=context)


def test_certificates_are_verified_unless_that_is_turned_off(tls_site, crawl):
    assert crawl(tls_site.url, status=1).outcomes == ["tls"]
    unverified = crawl(tls_site.url, settings={"DOWNLOAD_VERIFY_CERTIFICATES": False})
    assert unverified.visited == ["/", "/a"]


def test_a_bare_domain_is_tried_as_https_then_www_then_http(tls_site, authority, serve, tmp_path):
    plain = serve({"/": "plain"})
    (tmp_path / "list.txt").write_text(f"site.localhost:{tls_site.port}\nb.localhost:{plain.port}")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    arguments = crawl_arguments(sites="list.txt", out="run.sqlite", network="local")
    subprocess.run(
        [sys.executable, "-m", "crawlerlab", *arguments],
        env=os.environ | {"SSL_CERT_FILE": "ca.pem"},
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    assert query(tmp_path / "run.sqlite", "SELECT url, outcome, pages FROM sites") == [
        (tls_site.at("www.site.localhost"), "exhausted", 2),
        (plain.at("b.localhost"), "exhausted", 1),
    ]


def test_a_proxy_comes_from_the_usual_variables(serve, crawl):
    site = serve({"/": "direct"})
    proxy = serve({site.url: page("/a?"), f"{site.url}a?": "a"})
    env = {
        "http_proxy": f"http://me:hunter2@127.0.0.1:{proxy.port}",
        "no_proxy": "",
        "NO_PROXY": "",
    }
    run = crawl(site.url, env=env, flags=["-L", "DEBUG"])
    assert run.pages == {"/": (200, None), "/a?": (200, None)}
    assert site.requests == []
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert "hunter2" not in run.err + run.out + run.path.read_text("latin-1")

    crawl(site.url, env=env | {"no_proxy": "site.localhost"})
    assert site.targets() == ["/"]


def test_credentials_stay_in_scope_and_out_of_every_output(serve, crawl, tmp_path):
    scripts = '<script src="/own.js"></script><script src="http://cdn.localhost:{port}/c"></script>'
    site = serve(
        {
            "site.localhost/": page("http://other.localhost:{port}/o", body=scripts),
            "/own.js": redirect("http://cdn.localhost:{port}/moved"),
        }
    )
    run = crawl(
        site.url.replace("//", "//me:hunter2@"),
        scope="all",
        headers="X-Key: hunter3",
        settings={"CRAWLERLAB_COOKIES": "env:JAR"},
        env={"JAR": "id=hunter4"},
        flags=["-L", "DEBUG", "-O", "items.jsonl"],
    )
    sent = {
        (seen.host, *(seen.headers[name] for name in ("Authorization", "X-Key", "Cookie")))
        for seen in site.requests
    }
    assert sent == {
        ("site.localhost", "Basic bWU6aHVudGVyMg==", "hunter3", "id=hunter4"),
        ("cdn.localhost", None, None, None),
        ("other.localhost", None, None, None),
    }
    files = [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) >= 4
    assert not [text for text in files if "hunter" in text or "bWU6aHVudGVyMg" in text]
    assert "must be given again" in crawl(site.url, scope="all", out=run.path, status=2).err
