"""Actions, fills and accounts: the market simulator."""
