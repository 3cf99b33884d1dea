"""Architectures and their folded forms. They know nothing of cards or files."""
