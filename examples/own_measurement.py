"""The measure spider with a measurement of its own, which lands in the `measurements` view.

crawlerlab runspider examples/own_measurement.py -a max_pages=20 -a out=alt.sqlite
"""

from crawlerlab.spiders.measure import MeasureSpider


class AltTextSpider(MeasureSpider):
    name = "alt_text"

    def measure(self, page):
        return {"images_without_alt": len(page.tree.css("img:not([alt])"))}
