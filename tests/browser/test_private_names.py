"""What browser/process.py relies on, though scrapy-playwright does not promise it."""

import inspect

import pytest
from scrapy.settings import Settings
from scrapy_playwright.handler import Config
from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler as Handler


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("_launch", []), ("_create_page", ["request", "spider"]), ("close", [])],
)
def test_the_handler_has_these_coroutines(name, parameters):
    method = getattr(Handler, name)
    assert inspect.iscoroutinefunction(method)
    assert list(inspect.signature(method).parameters) == ["self", *parameters]


def test_the_handler_keeps_its_configuration_and_its_provider_under_these_names():
    assert "self.config = " in inspect.getsource(Handler.__init__)
    assert "self.browser_provider = " in inspect.getsource(Handler._launch)


def test_the_configuration_has_the_fields_that_are_overwritten():
    """Assigning to a renamed field would not fail, and could leave the browser its network."""
    fields = vars(Config.from_settings(Settings())).keys()
    assert fields >= {"launch_options", "browser_type_name", "cdp_url", "connect_url"}
