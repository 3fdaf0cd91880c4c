"""What `dustcast compare` shows: tables, charts and the report."""
