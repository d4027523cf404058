"""The role of each column of a table, and the advice for a table whose roles are unclear."""

from dataclasses import dataclass, field

from engine.data.bars import PRICE_COLUMNS
from engine.data.loading.raw_table import RawTable
from engine.errors import InputError


@dataclass(frozen=True)
class ColumnMapping:
    """The column index of each role."""

    timestamp_index: int
    time_of_day_index: int | None  # set if the date and the time of day are separate columns
    # Open, high, low and close for bars; price for trades; bid and ask for quotes.
    price_indices: dict[str, int]
    # Candidates, each a sum of columns. The first with a nonzero value is used.
    volume_candidates: list[tuple[int, ...]]
    symbol_index: int | None
    is_positional: bool = False  # the roles follow from the order of the columns
    instrument_id_index: int | None = None
    publisher_id_index: int | None = None
    extra_indices: list[int] = field(default_factory=list)
    # The adjusted_close, dividend, capital_gain and split columns that the table has.
    action_indices: dict[str, int] = field(default_factory=dict)

    @property
    def is_tick_data(self) -> bool:
        return tuple(self.price_indices) != PRICE_COLUMNS


def get_column_label(table: RawTable, column_index: int) -> str:
    """Return the name of a column, or "column N" if it has none."""
    column_name = table.column_names[column_index] if table.column_names else ""
    return column_name or f"column {column_index + 1}"


def describe_column_mapping(
    table: RawTable, mapping: ColumnMapping, volume_indices: tuple[int, ...]
) -> dict[str, str]:
    """Return the label of the column of each mapped role."""
    indices_by_role = {
        "time": (mapping.timestamp_index,),
        "time of day": (mapping.time_of_day_index,),
        **{role: (index,) for role, index in mapping.price_indices.items()},
        "volume": volume_indices,
        "symbol": (mapping.symbol_index,),
        "adjusted_close": (mapping.action_indices.get("adjusted_close"),),
        "dividend": tuple(map(mapping.action_indices.get, ("dividend", "capital_gain"))),
        "split": (mapping.action_indices.get("split"),),
    }
    labels_by_role = {}
    for role, indices in indices_by_role.items():
        labels = [get_column_label(table, index) for index in indices if index is not None]
        if labels:
            labels_by_role[role] = " + ".join(labels)
    return labels_by_role


def format_columns_advice(table: RawTable) -> str:
    """Return a sentence that shows how the `columns` setting assigns roles in `table`."""
    if table.column_names is None:
        return (
            "Add a header, or give the roles by column number, such as "
            "--set columns=time:1,open:2,close:3,high:4,low:5,volume:6 or, for trades, "
            "--set columns=time:1,price:2,volume:3."
        )
    return (
        "Give the roles by column name or number, such as "
        "--set 'columns=time:Fecha,open:Apertura,high:3,low:4,close:Último'."
    )


def build_missing_column_error(table: RawTable, role: str) -> InputError:
    column_list = ", ".join(table.column_names or [f"{len(table.columns)} unnamed columns"])
    return InputError(
        f"{table.first_file_name} has no {role} column among: {column_list}. "
        "Expected columns for time, open, high, low and close; or, with --resample, for time and "
        f"price, or time, bid and ask. {format_columns_advice(table)}"
    )
