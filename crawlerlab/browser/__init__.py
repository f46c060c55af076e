"""Rendering, clicks and screenshots in Chromium, driven through Playwright.

Chromium makes its own requests, under two guards. Every connection passes `proxy`, which judges
hosts and addresses. Every request is paused before it is sent: `navigator` hands a tab's documents
to the crawl's client, and `interceptor` judges all others by their URLs. Importing any module here
but `chromium` needs the browser extra.
"""
