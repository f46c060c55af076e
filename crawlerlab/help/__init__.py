"""The pages that `--help` prints. They need no Scrapy, so they appear at once."""
