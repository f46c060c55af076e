"""The spiders. Scrapy imports them all at start, so each loads its heavy parts late."""
