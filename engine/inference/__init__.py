"""One adapter for each family of network. families.py chooses among them."""
