"""The web as a browser and the standards see it: URLs, pages, forms, cookies and robots.txt."""
