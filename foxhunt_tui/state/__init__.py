"""The client-side state of a job, reduced from its events."""
