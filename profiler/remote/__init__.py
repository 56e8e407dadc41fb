"""What sources and sinks share in talking to another process: retries and tokens."""
