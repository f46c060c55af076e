"""A crawler for measurement. docs/extending.md lists the public names; all else is internal."""

from importlib import import_module

__version__ = "1.1.0"
__all__ = ["CrawlerlabError", "InputError", "Run", "WorkError", "crawl", "open_run"]

TYPE_CHECKING = False  # importing `typing` would cost more than all the rest of this module
if TYPE_CHECKING:
    from crawlerlab.api import Run, crawl, open_run
    from crawlerlab.errors import CrawlerlabError, InputError, WorkError


def __getattr__(name: str) -> object:
    """Load the interface when it is first used, so that `import crawlerlab` is instant."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "errors" if name.endswith("Error") else "api"
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
