"""Features, decision schedule and walk-forward folds of a series of bars."""
