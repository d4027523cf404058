"""Infer dividends and splits from the adjusted close, dividend and split columns of a file."""
