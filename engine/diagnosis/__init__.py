"""The cause of a `no_evidence`, and the commands to try next."""
