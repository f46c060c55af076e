"""The web as a browser and the standards see it: URLs, pages, robots.txt and site lists."""
