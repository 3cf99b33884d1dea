"""Heatmaps. methods.py has the table of them all."""
