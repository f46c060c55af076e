"""A link rule of your own. List it in SPIDER_MIDDLEWARES, as docs/extending.md shows."""

from crawlerlab.middlewares import LinkMiddleware


class NoCalendar(LinkMiddleware):
    """Follows no link into the calendar, and none that its page marks `nofollow`."""

    def keep(self, link, page_url):
        return "/calendar" not in link.url and "nofollow" not in (link.rel or "")
