"""The Foxhunt command line and terminal app."""
