"""An expression as Python's syntax tree, and the messages for syntax outside the whitelist."""

import ast
import re
import warnings
from dataclasses import dataclass

from engine.errors import InputError
from engine.expressions.signatures import LOOKAHEAD_ADVICE, format_function_advice
from engine.expressions.tree import Location

MAX_EXPRESSION_LENGTH = 500
# Python's keywords that name a function or a column. They are parsed in upper case, which keeps
# every offset and changes no meaning, because those names are case-insensitive.
_KEYWORD_PATTERN = r"\b(return|yield)\b"
_OPERATOR_ADVICE = {
    ast.BitXor: "Write a power as x ** 2.",
    ast.BitAnd: "Write `and` in place of &.",
    ast.BitOr: "Write `or` in place of |.",
    ast.Invert: "Write `not` in place of ~.",
}


@dataclass(frozen=True)
class SourceText:
    indicator_name: str
    text: str

    def parse_syntax(self) -> ast.expr:
        """Return the syntax tree, which is only inspected and never compiled or evaluated."""
        if len(self.text) > MAX_EXPRESSION_LENGTH:
            raise self._locate_offset(MAX_EXPRESSION_LENGTH).build_error(
                f"expected at most {MAX_EXPRESSION_LENGTH} characters, found {len(self.text):,}. "
                "Define a part as an earlier indicator, and use its name."
            )
        if match := re.search(r"[\0-\x1f#\ud800-\udfff]", self.text):
            raise self._locate_offset(match.start()).build_error("unexpected character.")
        code = re.sub(_KEYWORD_PATTERN, lambda match: match[0].upper(), self.text)
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(code, mode="eval").body
        except SyntaxError as error:
            offset = min((error.offset or len(code) + 1) - 1, len(code))
            reason = error.msg.split(". ")[0].removesuffix(".")
            raise self._locate_offset(offset).build_error(
                f"{reason}. Expected an expression such as rsi(close, 14)."
            ) from None

    def _locate_offset(self, offset: int) -> Location:
        return Location(self.indicator_name, self.text, offset, offset + 1)

    def locate_node(self, node: ast.expr) -> Location:
        encoded_text = self.text.encode()  # ast counts bytes
        start = len(encoded_text[: node.col_offset].decode())
        stop = len(encoded_text[: node.end_col_offset].decode())
        return Location(self.indicator_name, self.text, start, stop)

    def build_error(self, node: ast.expr, message: str) -> InputError:
        return self.locate_node(node).build_error(message)

    def build_unsupported_error(self, node: ast.expr) -> InputError:
        return self.build_error(node, _explain_unsupported_syntax(node))


def _explain_unsupported_syntax(node: ast.expr) -> str:
    match node:
        case ast.Call(func=ast.Attribute(attr="shift"), args=[ast.UnaryOp(op=ast.USub())]):
            return f"a negative shift would look ahead. {LOOKAHEAD_ADVICE}"
        case ast.Call(func=ast.Attribute(attr=name)):
            return f"expected a function, found the method {name}.{format_function_advice(name)}"
        case ast.Subscript():
            return "indexing is not supported. Write lag(x, 1) for x one bar ago."
        case ast.IfExp():
            return "`if` is not supported. Write where(condition, x, y)."
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator):
            advice = _OPERATOR_ADVICE.get(type(operator), "Expected one of + - * / **.")
            return f"this operator is not supported. {advice}"
        case ast.Constant(value=str()):
            return 'expected a number, found text. A column with any name is column("its name").'
        case _:
            return "expected a number, a column, arithmetic, a comparison or a function call."
