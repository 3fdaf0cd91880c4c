"""Tables, figures and pages, for a terminal, a browser or a file."""
