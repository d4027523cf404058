"""Expressions are parsed against a whitelist, and settings keep their definitions."""

import tomllib

import pytest
import tomli_w

from engine.errors import InputError
from engine.expressions.tree import get_warm_up
from engine.setting_sources import add_own_features
from engine.settings import parse_settings


def parse_indicator(expression):
    return parse_settings({"indicators": {"x": expression}, "joins": {"vix": "vix.csv"}})


@pytest.mark.parametrize(
    ("expression", "expected_message"),
    [
        ("lag(close, -1)", "would look ahead"),
        ("close.shift(-1)", "would look ahead"),
        ("lead(close, 1)", "cannot read later bars"),
        ("close.shift(1)", r"Did you mean lag\(x, n\)"),
        ("close[1]", r"Write lag\(x, 1\)"),
        ("lag(close, 1 - 2)", "whole number of bars"),
        ("mean(close, 0)", "from 1 to 100,000"),
        ("mean(close, 100001)", "from 1 to 100,000"),
        ("mean(close)", r"expected mean\(x, n\)"),
        ("max(high, 20)", r"highest\(x, 20\)"),
        ("vxi.close", "Did you mean vix"),
        ("vix", "Did you mean vix.close"),
        ("native(vix.close / close)", "only that join's columns"),
        ("close ^ 2", r"x \*\* 2"),
        ("close +", "invalid syntax"),
        ("1 + 2", "found a constant"),
        ("close * 1e999", "at most 1e"),
        ("open('file')", "no function open"),
        ("[each for each in close]", "expected a number, a column"),
        ("-" * 400 + "close", "at most 50 nested"),
        ("(" * 240 + "close" + ")" * 240, "too many nested"),
        ("close + " * 70 + "1", "at most 500 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_parse_settings_explains_invalid_expression(expression, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_indicator(expression)


def test_parse_settings_marks_fault_after_non_ascii_name():
    with pytest.raises(InputError) as error:
        parse_indicator("größe + rsii(close, 14)")
    assert str(error.value).splitlines() == [
        "Indicator x, column 9: there is no function rsii. Did you mean rsi?",
        "  größe + rsii(close, 14)",
        "          ^^^^",
    ]


def test_parse_settings_refuses_use_before_definition():
    with pytest.raises(InputError, match="b must be defined before"):
        parse_settings({"indicators": {"a": "b + 1", "b": "close"}})


@pytest.mark.parametrize(
    ("expression", "expected_bar_count"),
    [
        ("close", 0),
        ("mean(return(close, 5), 20) - lag(close, 3)", 24),
        ("ema(close, 3)", 17),  # 0.5 ** 17 is the first power below 1e-5
        ("lag(native(mean(vix.close, 50)), 2)", 2),
    ],
)
def test_warm_up_follows_from_expression(expression, expected_bar_count):
    assert get_warm_up(parse_indicator(expression).expressions["x"]) == expected_bar_count


def test_settings_survive_toml():
    joins = {"vix": "vix.csv", "cpi": {"path": "cpi.csv", "delay": "15d"}}
    settings = parse_settings({"indicators": {"b": "vix.close", "a": "b * 2"}, "joins": joins})
    text = tomli_w.dumps(settings.model_dump(mode="json", exclude_unset=True))
    assert parse_settings(tomllib.loads(text)) == settings


def test_add_own_features_merges_options_over_config():
    config = {"indicators": {"a": "close"}, "joins": {"vix": {"path": "old", "delay": "1d"}}}
    assert add_own_features(config, ["b=close >= open"], ["vix=new"]) == {
        "indicators": {"a": "close", "b": "close >= open"},
        "joins": {"vix": {"path": "new", "delay": "1d"}},
    }
