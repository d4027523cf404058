"""Simulated markets with a known drift, and the score of trades made in them."""
