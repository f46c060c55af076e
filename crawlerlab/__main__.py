"""`crawlerlab VERB`: the project's `scrapy VERB`, from any folder."""

import gc
import os


def main() -> None:
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawlerlab.settings")
    gc.set_threshold(300_000)  # importing Scrapy makes many objects, and none is garbage
    from scrapy.cmdline import execute

    execute()


if __name__ == "__main__":
    main()
