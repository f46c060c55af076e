"""Computes metrics, comparisons, estimates and simulations from run files."""
