"""The endpoints of a crawl without a browser, and their exports."""

import json
from urllib.parse import parse_qs

import pytest
from openapi_spec_validator import validate
from openpyxl import load_workbook

import crawlerlab
from crawlerlab.errors import InputError
from crawlerlab.reports.comparison_report import report_comparison
from crawlerlab.reports.exports import export
from crawlerlab.reports.run_report import report_run
from tests.support.commands import Command, crawl_arguments
from tests.support.endpoints import endpoints_of, har_bodies
from tests.support.sites import Answer, Site, page, redirect

TOKEN = "f00dfeed5ecre7"
JSON = {"Content-Type": "application/json"}
NAME = {"name": "petName", "in": "path", "required": True, "schema": {"type": "string"}}
PET = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
DESCRIPTION = {
    "openapi": "3.0.0",
    "servers": [{"url": "/v2"}],
    "paths": {
        "/pets/{petName}": {
            "parameters": [NAME | {"example": "rex"}],
            "get": {},
            "put": {"requestBody": {"content": {"application/json": {"schema": PET}}}},
        }
    },
}
HOME = page(
    *("/item/1?colour=red", f"/item/2?size=9&csrf={TOKEN}", "/old", "/gone", "/moved"),
    *("/api.json", "/v2/pets/tom", "/?%3Cscript%3Ealert(1)%3C/script%3E=1"),
    body=f"""<form action=/search><input name=q></form>
    <form method=post action=/save><input type=hidden name=token value={TOKEN}>
        <input type=hidden name=do value=save><input name=title></form>
    <form method=post action=/upload enctype=multipart/form-data><input type=file name=scan></form>
    <script src=/app.js></script><a href="http://other.localhost:{{port}}/away">away</a>""",
)
ROUTES = {
    "/": HOME,
    "/app.js": Answer(
        "a = '/never/there.html', b = '/maybe.html'", 200, {"Content-Type": "text/javascript"}
    ),
    "/api.json": Answer(json.dumps(DESCRIPTION), headers=JSON),
    "/old": redirect("/item/3"),
    "/moved": redirect("/gone"),
    "/save": redirect("/saved", 303),
    **dict.fromkeys(("/gone", "/never/there.html", "/v2/pets/rex"), Answer(status=404)),
    "*": page(),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("endpoints"), Site(ROUTES)
    options = {"discover": "scripts,api", "forms": "all", "allow_changes": True, "network": "local"}
    arguments = crawl_arguments(url=site.url, out=folder / "run.sqlite", **options)
    try:
        result = Command(arguments, folder, path=folder / "run.sqlite").wait()
    finally:
        site.close()
    assert result.status == 0, result.err
    result.site = site
    return result


def test_each_endpoint_is_listed_with_its_parameters(run):
    assert {"/never/there.html", "/gone"} <= {*run.visited}
    assert endpoints_of(run.path) == {
        "GET /": ["<script>alert(1)</script>"],
        "GET /api.json": [],
        "GET /app.js": [],
        "GET /item/{id}": ["colour", "csrf", "id", "size"],
        "GET /maybe.html": [],
        "GET /old": [],
        "GET /saved": [],
        "GET /search": ["q"],
        "GET /v2/pets/{petName}": ["petName"],
        "PUT /v2/pets/{petName}": ["age", "petName"],
        "POST /save": ["do", "title", "token"],
        "POST /upload": ["scan"],
    }
    sql = "SELECT example, requests FROM endpoints WHERE method = 'GET' AND template LIKE '%}'"
    assert [(*row.values(),) for row in crawlerlab.open_run(run.path).sql(sql)] == [
        (f"{run.site.url}item/1?colour=red", 3),
        (f"{run.site.url}v2/pets/tom", 2),
    ]
    guesses = crawlerlab.open_run(run.path).sql(
        "SELECT example FROM endpoints WHERE kind = 'guess'"
    )
    assert [*guesses] == [{"example": f"{run.site.url}maybe.html"}]


def test_the_openapi_description_is_valid(run, tmp_path):
    assert "12 operations on 11 paths" in export(run.path, tmp_path / "site.openapi.json")
    text = (tmp_path / "site.openapi.json").read_text()
    validate(description := json.loads(text))
    assert description["servers"] == [{"url": run.site.url.rstrip("/")}]
    content = description["paths"]["/save"]["post"]["requestBody"]["content"]
    fields = content["application/x-www-form-urlencoded"]["schema"]["properties"]
    assert (fields["do"]["example"], fields["token"]) == ("save", {"type": "string"})
    assert TOKEN not in text
    with pytest.raises(InputError, match="Leave out"):
        export(run.path, tmp_path / "openapi.json", redact=True)


def test_the_url_list_has_each_set_of_parameters_and_no_token(run, tmp_path):
    export(run.path, tmp_path / "urls.txt", "endpoints")
    urls = (tmp_path / "urls.txt").read_text().replace(run.site.url, "/").split()
    assert [url for url in urls if "item" in url] == [
        *("/item/1?colour=red", "/item/2?size=9&csrf=", "/item/3")
    ]


def test_the_har_has_the_bodies_that_the_server_got_but_for_tokens(run, tmp_path):
    bodies = har_bodies(run.path, tmp_path)
    got = {f"{r.method} {r.target}": r.body.decode(errors="replace") for r in run.site.requests}
    assert bodies.keys() == {"POST /save", "POST /upload", "PUT /v2/pets/rex"}
    assert bodies["PUT /v2/pets/rex"]["text"] == got["PUT /v2/pets/rex"]
    assert bodies["POST /save"]["text"] == got["POST /save"].replace(TOKEN, "")
    assert parse_qs(got["POST /save"])["token"] == [TOKEN]
    assert bodies["POST /upload"]["mimeType"].startswith("multipart/form-data; boundary=")


def test_the_report_and_the_workbook_list_them_as_text(run, tmp_path):
    text = " ".join(report_run(run.path, tmp_path / "run.html", False).split())
    assert "Endpoints 12 " in text
    assert f"POST {run.site.url}save" in text
    html = (tmp_path / "run.html").read_text()
    assert "/v2/pets/{petName}" in html
    assert "&lt;script&gt;alert(1)" in html
    assert "<script>alert" not in html
    export(run.path, tmp_path / "run.xlsx")
    assert load_workbook(tmp_path / "run.xlsx")["Endpoints"].max_row == 13


def test_a_comparison_names_the_endpoints_of_one_run_alone(run, edited):
    later = edited(run, "UPDATE url SET url = replace(url, '/upload', '/files')")
    found = json.loads(report_comparison(run.path, later, None, True))["overlap"]["endpoints"]
    assert [row["item"] for row in found["gained_items"] + found["missed_items"]] == [
        *(f"POST {run.site.url}files", f"POST {run.site.url}upload")
    ]
