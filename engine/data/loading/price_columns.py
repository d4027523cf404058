"""Find the price columns of bars, trades or quotes in a table with a header."""

from engine.data.bars import PRICE_COLUMNS
from engine.data.loading.column_mapping import build_missing_column_error
from engine.data.loading.column_names import (
    filter_by_keyword,
    find_columns_by_alias,
    find_columns_by_role,
    find_first_alias,
    select_shortest_names,
)
from engine.data.loading.raw_table import RawTable
from engine.errors import InputError

TICK_ROLES = ("price", "bid", "ask")


def find_price_columns(
    table: RawTable, column_names: list[str], assigned_indices: dict[str, int], symbol: str | None
) -> dict[str, int]:
    """Return the index of each price role. `assigned_indices` come from the `columns` setting."""
    has_bar_columns = any(
        role in assigned_indices or find_columns_by_role(role, column_names)
        for role in ("open", "high", "low")
    )
    if not has_bar_columns or any(role in assigned_indices for role in TICK_ROLES):
        tick_indices = find_tick_columns(column_names, assigned_indices)
        if tick_indices:
            return tick_indices
    price_indices = {}
    for role in PRICE_COLUMNS:
        if role in assigned_indices:
            price_indices[role] = assigned_indices[role]
        else:
            price_indices[role] = _find_bar_column(table, column_names, role, symbol)
    return price_indices


def find_tick_columns(column_names: list[str], assigned_indices: dict[str, int]) -> dict[str, int]:
    """Return the price column of trades and the bid and ask columns of quotes, where present."""
    if "price" in assigned_indices:
        return {"price": assigned_indices["price"]}
    indices_by_role = {}
    price_indices = _find_plain_price_columns(column_names)
    price_indices = price_indices or find_columns_by_alias("trade_price", column_names)
    if price_indices and not {"bid", "ask"} & set(assigned_indices):
        indices_by_role["price"] = price_indices[0]
    bid_index = assigned_indices.get("bid", find_first_alias("bid", column_names))
    ask_index = assigned_indices.get("ask", find_first_alias("ask", column_names))
    if bid_index is not None and ask_index is not None:
        indices_by_role |= {"bid": bid_index, "ask": ask_index}
    return indices_by_role


def _find_plain_price_columns(column_names: list[str]) -> list[int]:
    """Return the columns named by the single word "price", in any language."""
    quote_indices = [find_first_alias(role, column_names) for role in ("bid", "ask")]
    return [
        index
        for index in find_columns_by_role("price", column_names)
        if len(column_names[index].split()) == 1 and index not in quote_indices
    ]


def _find_bar_column(
    table: RawTable, column_names: list[str], role: str, symbol: str | None
) -> int:
    candidates = find_columns_by_role(role, column_names)
    if not candidates and role == "close":
        candidates = _find_plain_price_columns(column_names)
    candidates = filter_by_keyword(symbol, candidates, column_names)
    candidates = select_shortest_names(candidates, column_names, ignored_token="price")
    candidates = filter_by_keyword(role, candidates, column_names)  # Close rather than Last
    candidates = select_shortest_names(candidates, column_names)
    candidates = filter_by_keyword("mid", candidates, column_names)
    candidates = filter_by_keyword("bid", candidates, column_names)
    if not candidates:
        raise build_missing_column_error(table, role)
    if len(candidates) > 1:
        candidate_names = " and ".join(column_names[index] for index in candidates)
        raise InputError(
            f"{table.first_file_name}: expected one {role} column, found {candidate_names}. "
            "Select a product with --symbol, or a column with "
            f"--set 'columns={role}:{column_names[candidates[0]]}'."
        )
    return candidates[0]
