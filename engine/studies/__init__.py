"""Experiments over many cases. Each measures, sums up and words its own result."""
