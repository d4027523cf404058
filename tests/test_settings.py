import pytest

from docs import settings_page
from engine.errors import InputError
from engine.setting_sources import parse_assignments
from engine.settings import Settings, parse_settings


def test_settings_defaults_enable_cql_and_disable_cvar():
    settings = Settings()
    assert settings.use_cql is True
    assert settings.cql_alpha == 1.0
    assert settings.use_cvar_action_selection is False
    assert settings.cvar_alpha == 0.05


def test_parse_settings_converts_strings_to_field_types():
    assignments = [
        "epochs = 3",
        "use_cql=false",
        "learning_rate=1e-4",
        "folds=auto",
        "instrument=6E",
    ]
    expected = Settings(epochs=3, use_cql=False, learning_rate=0.0001, instrument="6E")
    assert parse_settings(parse_assignments(assignments)) == expected


@pytest.mark.parametrize(
    ("assignments", "expected_message"),
    [
        ("epochs", "Expected KEY=VALUE"),
        ("epocs=3", "no setting epocs. Did you mean epochs"),
        ("epochs=0", "epochs=0: .* greater than or equal to 1"),
        ("gamma=nan", "gamma=nan"),
        ("timezone=America/Chicgo", "Did you mean America/Chicago"),
        ("distribution_type=mse use_cvar_action_selection=1", "needs distribution_type=iqn"),
    ],
)
def test_parse_settings_error_names_invalid_setting(assignments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_settings(parse_assignments(assignments.split()))


def test_settings_page_matches_generated_content():
    committed_page = settings_page.PAGE_PATH.read_text(encoding="utf-8")
    assert committed_page == settings_page.render_settings_page()
