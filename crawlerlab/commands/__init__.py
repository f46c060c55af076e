"""One small module a verb. Scrapy imports them all at start, so each loads its logic late."""
