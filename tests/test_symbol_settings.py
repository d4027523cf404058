import tomllib
from dataclasses import fields

import pytest
import tomli_w

from engine.errors import InputError
from engine.instruments import Instrument
from engine.setting_enums import TimestampPosition
from engine.setting_tables import SYMBOL_SETTINGS
from engine.settings import Settings, parse_settings

CONFIG = """
commission = 2
[symbol_settings."BRK.B"]
commission = "auto"
tick_size = "0.05"
session_start = 17:00:00
timestamp_position = "end"
columns = { close = "Fixing" }
"""


def test_symbol_settings_cover_instrument_fields():
    assert {field.name for field in fields(Instrument)} <= set(SYMBOL_SETTINGS)


def test_for_symbol_returns_normalised_values():
    settings = parse_settings(tomllib.loads(CONFIG)).for_symbol("brk.b")
    assert settings.commission is None
    assert settings.tick_size == 0.05
    assert settings.session_start == "17:00:00"
    assert settings.timestamp_position is TimestampPosition.END
    assert settings.columns == "close:Fixing"


def test_symbol_settings_survive_json_and_toml():
    settings = parse_settings(tomllib.loads(CONFIG))
    values = settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    assert Settings.model_validate_json(settings.model_dump_json()) == settings
    assert parse_settings(tomllib.loads(tomli_w.dumps(values))) == settings


@pytest.mark.parametrize(
    ("config", "expected_message"),
    [
        ("symbol_settings.A.tick_size = 0", r"^symbol_settings\.A: tick_size=0: .*greater than 0"),
        ("symbol_settings.A.comission = 1", "A: There is no setting comission. Did you mean commi"),
        ("symbol_settings.A.epochs = 1", "A: epochs applies to the whole portfolio"),
        ("symbol_settings.BRK.B.lot_size = 1", r'Write \[symbol_settings\."BRK\.B"\]'),
        ("symbol_settings.lot_size = 1", "expected a table of one symbol's settings"),
        ("symbol_settings = { A = {}, a = {} }", "A is the same symbol"),
        ("symbol_settings = 'A'", "expected JSON"),
        ("currency = '$'", "expected a currency code"),
        ("symbol = 'A'\nsymbols = 'A,B'", "Expected symbol or symbols"),
        ("market_neutral = true\nlong_only = true", "market_neutral needs short positions"),
    ],
)
def test_parse_settings_error_names_invalid_portfolio_setting(config, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_settings(tomllib.loads(config))
