"""Write a simulated market, or score the trades that were made on its future.csv."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from benchmarks.markets.definitions import MARKETS, write_named_market
from benchmarks.markets.panels import PANELS
from benchmarks.markets.scorer import score_trades_file


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.markets", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    make = commands.add_parser("make", help="write history.csv, future.csv, costs.toml, truth.npz")
    make.add_argument("name", choices=[*MARKETS, *PANELS])
    make.add_argument("directory", type=Path)
    make.add_argument("--seed", type=int, default=1)
    score = commands.add_parser("score", help="print the score as JSON")
    score.add_argument("directory", type=Path)
    score.add_argument("trades", type=Path, help="the file that `eval --trades` wrote")
    options = parser.parse_args()

    if options.command == "make":
        write_named_market(options.name, options.seed, options.directory)
    else:
        print(json.dumps(asdict(score_trades_file(options.directory, options.trades))))


if __name__ == "__main__":
    main()
