"""One short script a page. Views never import each other."""
