"""Operations on a saved run: loading, scoring, results and signals."""
