"""Convert the text of indicators to validated trees, by a whitelist of Python's syntax."""

import ast
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

from engine.expressions.signatures import (
    LOOKAHEAD_ADVICE,
    MAX_WINDOW,
    SIGNATURES,
    Signature,
    format_function_advice,
)
from engine.expressions.syntax import SourceText
from engine.expressions.tree import (
    BAR_COLUMNS,
    Call,
    Column,
    Node,
    Number,
    get_depth,
    get_warm_up,
    iter_calls,
    list_columns,
)
from engine.text import suggest_name

MAX_DEPTH = 50  # with the depth of the earlier indicators that an expression names
MAX_MAGNITUDE = 1e30  # of any value; a larger one has overflowed
_OPERATOR_NAMES: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.And: "and", ast.Or: "or"},
}


@lru_cache(maxsize=16)
def parse_expressions(
    texts: tuple[tuple[str, str], ...], join_names: tuple[str, ...]
) -> Mapping[str, Node]:
    """Return the tree of each (name, expression) in `texts`, or raise InputError."""
    trees: dict[str, Node] = {}
    for index, (name, text) in enumerate(texts):
        source = SourceText(name, text)
        later_names = [later_name for later_name, _ in texts[index + 1 :]]
        syntax = source.parse_syntax()
        tree = _Parser(source, trees, later_names, join_names).convert_node(syntax, 0)
        if not list_columns([tree]):
            raise source.build_error(syntax, "expected a column such as close, found a constant.")
        trees[name] = tree
    return trees


class _Parser:
    def __init__(
        self,
        source: SourceText,
        earlier_trees: Mapping[str, Node],
        later_names: Sequence[str],
        join_names: Sequence[str],
    ) -> None:
        self._source = source
        self._earlier_trees = earlier_trees
        self._later_names = later_names
        self._join_names = join_names

    def convert_node(self, node: ast.expr, depth: int) -> Node:
        self._check_depth(node, depth)

        def convert_child(child: ast.expr) -> Node:
            return self.convert_node(child, depth + 1)

        def apply_operator(operator: Any, left: Node, right: Node) -> Node:
            if type(operator) not in _OPERATOR_NAMES:
                raise self._source.build_unsupported_error(node)
            return self._build_call(node, _OPERATOR_NAMES[type(operator)], [left, right])

        def combine_operands(operator: Any, operands: Sequence[Node]) -> Node:
            return reduce(lambda left, right: apply_operator(operator, left, right), operands)

        match node:
            case ast.Constant(value=int(value) | float(value)):
                if abs(value) > MAX_MAGNITUDE:
                    raise self._source.build_error(node, f"expected at most {MAX_MAGNITUDE:g}.")
                return Number(float(value))
            case ast.Name(id=name):
                return self._resolve_name(node, name)
            case ast.Attribute(value=ast.Name(id=join_name), attr=name):
                return self._resolve_joined_column(node, join_name, name)
            case ast.UnaryOp(op=ast.UAdd()):
                return convert_child(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                return apply_operator(ast.Mult(), Number(-1.0), convert_child(node.operand))
            case ast.UnaryOp(op=ast.Not()):
                return apply_operator(ast.Eq(), convert_child(node.operand), Number(0.0))
            case ast.BinOp():
                return apply_operator(node.op, convert_child(node.left), convert_child(node.right))
            case ast.BoolOp():
                return combine_operands(node.op, list(map(convert_child, node.values)))
            case ast.Compare():
                operands = list(map(convert_child, [node.left, *node.comparators]))
                comparisons = list(map(apply_operator, node.ops, operands, operands[1:]))
                return combine_operands(ast.And(), comparisons)
            case ast.Call(func=ast.Name(id="column"), args=[ast.Constant(value=str(name))]):
                return self._build_column(node, name)
            case ast.Call(func=ast.Name(id=name)):
                return self._convert_call(node, name, depth)
        raise self._source.build_unsupported_error(node)

    def _check_depth(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._source.build_error(node, f"expected at most {MAX_DEPTH} nested operations.")

    def _build_column(self, node: ast.expr, name: str) -> Column:
        if name.lower() in BAR_COLUMNS:
            name = name.lower()
        return Column(name, None, self._source.locate_node(node))

    def _resolve_name(self, node: ast.expr, name: str) -> Node:
        if name in self._earlier_trees:
            return self._earlier_trees[name]
        advice = f'For a column of the bars, write column("{name}").'
        if name in self._join_names:
            message = f"{name} is a join. Did you mean {name}.close? {advice}"
            raise self._source.build_error(node, message)
        if name in self._later_names:
            message = f"the indicator {name} must be defined before this one. {advice}"
            raise self._source.build_error(node, message)
        return self._build_column(node, name)

    def _resolve_joined_column(self, node: ast.expr, join_name: str, name: str) -> Column:
        if join_name not in self._join_names:
            advice = suggest_name(join_name, self._join_names)
            if join_name.lower() in BAR_COLUMNS:
                advice = f" {join_name} is a column, which has no attributes."
            advice = advice or f" Add it with --join {join_name}=PATH."
            raise self._source.build_error(node, f"there is no join {join_name}.{advice}")
        return Column(name.lower(), join_name, self._source.locate_node(node))

    def _convert_call(self, node: ast.Call, given_name: str, depth: int) -> Call:
        name = given_name.lower()
        if name == "column":
            raise self._source.build_error(node, 'expected a name in quotes: column("its name").')
        if name not in SIGNATURES:
            message = f"there is no function {given_name}.{format_function_advice(name)}"
            raise self._source.build_error(node.func, message)
        signature = SIGNATURES[name]
        if name == "atr" and len(node.args) == 1 and not node.keywords:
            columns = [self._build_column(node, each) for each in signature.series_names]
            return self._build_call(node, name, columns, self._read_window(node.args[0], signature))

        series_count = len(signature.series_names)
        has_window = signature.count_earlier_bars is not None
        min_count = series_count + (has_window and signature.default_window is None)
        if node.keywords or not min_count <= len(node.args) <= series_count + has_window:
            usage = signature.format_call(name)
            if name == "atr":
                usage = f"atr(n) or {usage}"
            raise self._source.build_error(node, f"expected {usage}, with positional arguments.")
        arguments = [self.convert_node(each, depth + 1) for each in node.args[:series_count]]
        window = signature.default_window
        if len(node.args) > series_count:
            window = self._read_window(node.args[-1], signature)
        if name in ("min", "max"):
            self._check_not_rolling(node, name, arguments[0])
        if name == "native":
            self._check_one_join(node, arguments)
        return self._build_call(node, name, arguments, window)

    def _read_window(self, node: ast.expr, signature: Signature) -> int:
        match node:
            case ast.Constant(value=int(window)) if signature.min_window <= window <= MAX_WINDOW:
                return int(window)
            case ast.UnaryOp(op=ast.USub()):
                message = f"a negative number of bars would look ahead. {LOOKAHEAD_ADVICE}"
            case _:
                message = (
                    f"expected a whole number of bars from {signature.min_window} to "
                    f"{MAX_WINDOW:,}, in digits."
                )
        raise self._source.build_error(node, message)

    def _check_not_rolling(self, node: ast.Call, name: str, first_argument: Node) -> None:
        """Refuse max(high, 20), which other tools read as the maximum over 20 bars."""
        match first_argument, node.args[1]:
            case Column(), ast.Constant(value=int(count)) if count > 1:
                rolling_name = "highest" if name == "max" else "lowest"
                raise self._source.build_error(
                    node,
                    f"{name} compares two values on one bar. Write {rolling_name}(x, {count}) for "
                    f"the last {count} bars, or {name}(x, {count}.0) for a bound.",
                )

    def _check_one_join(self, node: ast.Call, arguments: Sequence[Node]) -> None:
        join_names = {column.join for column in list_columns(arguments)}
        has_rank = any(call.name == "rank" for call in iter_calls(arguments))
        if len(join_names) != 1 or None in join_names or has_rank:
            raise self._source.build_error(
                node,
                "native counts the rows of one join, so it takes only that join's columns and no "
                "rank, as in native(return(vix.close, 1)).",
            )

    def _build_call(
        self, node: ast.expr, name: str, arguments: Sequence[Node], window: int | None = None
    ) -> Call:
        depth = 1 + max(map(get_depth, arguments))
        self._check_depth(node, depth)
        warm_up = max(map(get_warm_up, arguments))
        if name == "native":  # its earlier rows are the join's, not the traded bars
            warm_up = 0
        elif window is not None and (count_earlier_bars := SIGNATURES[name].count_earlier_bars):
            warm_up += count_earlier_bars(window)
        location = self._source.locate_node(node)
        columns = list_columns(arguments)
        return Call(name, tuple(arguments), window, location, warm_up, depth, columns)
