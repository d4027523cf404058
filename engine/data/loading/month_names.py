"""Translate the month in a date such as "13 janv. 2024" to English."""

import re

# Spanish, Portuguese, French, German, Italian, Dutch, Polish, Turkish and Russian.
_PREFIXES_BY_MONTH = {
    "Jan": "jan ene gen sty oca янв",
    "Feb": "feb fev fév lut şub фев",
    "Mar": "mar mär mrz mrt maa мар",
    "Apr": "apr abr avr kwi nis апр",
    "May": "may mai mag mei maj май мая",
    "Jun": "jun juin giu cze haz июн",
    "Jul": "jul juil lug lip tem июл",
    "Aug": "aug ago aoû aou sie ağu авг",
    "Sep": "sep set wrz eyl сен",
    "Oct": "oct out okt ott paź eki окт",
    "Nov": "nov lis kas ноя",
    "Dec": "dec dic dez déc gru ara дек",
}


def translate_month(date: str) -> str:
    """Return `date` with each word that begins like a month replaced by its abbreviation."""
    return re.sub(r"[^\W\d]+", _abbreviate_month, date)


def _abbreviate_month(match: re.Match[str]) -> str:
    for month, prefixes in _PREFIXES_BY_MONTH.items():
        if match[0].lower().startswith(tuple(prefixes.split())):
            return month
    return match[0]
