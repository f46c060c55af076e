"""Runs experiments: grids of policies against sites, recordings and testbed applications."""
