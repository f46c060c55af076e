"""An instrument that lists the third parties' scripts that write cookies.

PYTHONPATH=examples crawlerlab crawl measure -a render=true -a sites=demo:consent \\
    -a instruments=own_instrument.CookieWriters
"""

from crawlerlab.browser.instruments import Instrument


class CookieWriters(Instrument):
    script = 'watch("Document.cookie", (_, given) => report(given.length ? "write" : "read"));'

    def collect(self, readings):
        foreign = [each for each in readings if each.third_party]
        return {"cookie_writers": [each.script for each in foreign if each.value == "write"]}
