"""The values of indicators, which are computed from bars and joins that have already closed."""
