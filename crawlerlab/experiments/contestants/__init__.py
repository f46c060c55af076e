"""Other crawlers in an experiment, measured by a proxy in front of the application."""
