"""Simulates many crawls of one graph, for Cothey's study of policies and Gwetu's of sampling."""
