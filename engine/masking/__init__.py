"""Hiding parts of an image: windows, fills, sessions and curves."""
