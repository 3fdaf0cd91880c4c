"""A site's standing, series, air quality index, diagnostics and edits."""
