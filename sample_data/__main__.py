"""`python -m sample_data` regenerates the bundled Parquet files."""

from pathlib import Path

import pandas as pd

from sample_data.generator import simulate_market
from sample_data.portfolio_generator import simulate_portfolio

EDGE_AND_SEED_BY_SAMPLE = {"sample": ("trend", 11), "sample-null": ("none", 12)}
PORTFOLIO_SAMPLE = "sample-portfolio"
PORTFOLIO_SEED = 13


def generate_sample_bars(name: str) -> pd.DataFrame:
    if name == PORTFOLIO_SAMPLE:
        return simulate_portfolio(PORTFOLIO_SEED)
    edge, seed = EDGE_AND_SEED_BY_SAMPLE[name]
    return simulate_market(edge, seed).bars


if __name__ == "__main__":
    for sample_name in (*EDGE_AND_SEED_BY_SAMPLE, PORTFOLIO_SAMPLE):
        generate_sample_bars(sample_name).to_parquet(
            Path(__file__).with_name(f"{sample_name}.parquet"),
            compression="brotli",
            compression_level=11,
            use_dictionary=["volume"],
            column_encoding={"timestamp": "DELTA_BINARY_PACKED"},
        )
