"""Reports for people: an HTML page and an SVG flame graph."""
