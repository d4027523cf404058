"""The syntax of indicators. Nothing here computes a value or imports a numerical library."""
