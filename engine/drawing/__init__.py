"""Words, HTML, charts and the viewer. Pages, reports and notebooks all draw with these."""
