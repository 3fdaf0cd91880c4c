"""What /metrics reports, beyond the counters of ingest."""
