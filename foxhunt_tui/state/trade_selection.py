"""The fills and prices that the Trades screen displays: a whole fold's, or one symbol's."""

from itertools import compress

from engine.schemas.results import TradeLog
from foxhunt_tui.state.run_state import RunState


def filter_trade_log(trade_log: TradeLog, symbols: list[str], symbol: str) -> TradeLog:
    """Return the fills and prices of `symbol`, which is one of the portfolio's `symbols`."""
    symbol_index = symbols.index(symbol)
    fill_mask = [index == symbol_index for index in trade_log.fills["symbol"]]
    fills = {name: list(compress(column, fill_mask)) for name, column in trade_log.fills.items()}
    prices = trade_log.symbol_prices.get(symbol, [])
    price_mask = [price is not None for price in prices]
    symbol_fields = {
        "fills": fills,
        "times": list(compress(trade_log.times, price_mask)),
        "prices": list(compress(prices, price_mask)),
    }
    return trade_log.model_copy(update=symbol_fields)


class TradeSelection:
    """The trade log of the selected fold of `state`, restricted to `symbol` unless it is None."""

    def __init__(self, state: RunState, symbol: str | None) -> None:
        self.state = state
        self.symbol = symbol
        self._source_log: TradeLog | None = None
        self._selected_log: TradeLog | None = None

    @property
    def trade_log(self) -> TradeLog | None:
        fold = self.state.selected_fold
        source_log = fold.sheet if fold else None
        if source_log is not self._source_log:
            self._source_log = source_log
            self._selected_log = source_log
            if source_log and self.symbol is not None:
                self._selected_log = filter_trade_log(source_log, self.state.symbols, self.symbol)
        return self._selected_log

    @property
    def is_whole_portfolio(self) -> bool:
        return self.symbol is None and self.state.is_portfolio
