"""`crawlerlab VERB`: the project's `scrapy VERB`, from any folder."""

import os

from scrapy.cmdline import execute


def main() -> None:
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawlerlab.settings")
    execute()


if __name__ == "__main__":
    main()
