"""Turns the lists of urlwatch and changedetection.io into a watch list."""
