"""Spider middlewares: a page's links pass the rules, and then go back to their visit."""
