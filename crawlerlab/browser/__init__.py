"""Rendering, clicks and screenshots on scrapy-playwright.

The browser has no network of its own. Every request that a page makes is stopped in the browser
and made by the crawl, so the address guard, proxies, TLS, limits and credentials are those of a
static crawl. Importing any module here but `chromium` needs the browser extra.
"""
