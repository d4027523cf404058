"""The Foxhunt engine: data, market, agent, training and evaluation, with no user interface."""
