"""Pydantic models of everything that is stored or printed as JSON."""
