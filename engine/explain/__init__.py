"""Heatmaps. Each method is a module, and methods.py lists them."""
