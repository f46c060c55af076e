"""Experiments: grids of policies run against sites, recordings and testbed applications."""
