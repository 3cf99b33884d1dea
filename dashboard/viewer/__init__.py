"""The image viewer, shared by the pages and the exported report."""
