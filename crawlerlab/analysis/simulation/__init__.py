"""Many simulated crawls of one fixed graph: Cothey's study of policies, and Gwetu's of sampling."""
