"""The statistical tests behind `engine.features.lookahead_check`."""
