"""Parse files into validated bars."""
