"""Figures drawn from run files: metrics, comparisons, estimates and simulations."""
