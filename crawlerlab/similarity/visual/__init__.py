"""Measures of screenshots. They import OpenCV late, so that a missing extra can be explained."""
