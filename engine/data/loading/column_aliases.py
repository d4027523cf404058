"""Column names that have a role only as a whole name: translations and vendors' abbreviations."""

# ruff: noqa: RUF001 (the aliases are in several scripts)

import re
import unicodedata
from functools import lru_cache

# Within a role, an earlier alias takes precedence: "cierre" (close) over "último" (last).
_ALIASES_BY_ROLE = {
    "date": """
        fecha data datum tarih дата 日期 交易日期 交易日 日付 日付け 年月日 날짜 일자 거래일
        tradedate tradingday séance handelstag dátum dato tanggal
    """,
    "time": """
        hora horário heure zeit uhrzeit zeitstempel ora orario tijd czas godzina saat zaman время
        时间 時間 成交时间 交易时间 日期时间 時刻 日時 시간 시각 일시 체결시간 체결시각
        fechahora datahora dataora dateheure datumzeit datumuhrzeit datumtijd датавремя
    """,
    "open": """
        apertura abertura ouverture ouv premier eröffnung eroeffnung eröffn eröffnungskurs erster
        abrir openingskoers otwarcie otwarcia açılış открытие открытия откр
        开盘 开盘价 今开 開盤 開盤價 開市 開市價 始値 시가 오픈
    """,
    "high": """
        máximo máxima máx alto alta plushaut haut hoch höchst höchstkurs tageshoch massimo
        hoog hoogste najwyższy najwyższa maksimum maksymalny maks yüksek enyüksek
        максимум максимальная макс 最高 最高价 最高價 高 高値 고가
    """,
    "low": """
        mínimo mínima mín bajo baixa plusbas bas tief tiefst tiefstkurs tagestief
        laag laagste najniższy najniższa minimum minimalny düşük endüşük
        минимум минимальная мин 最低 最低价 最低價 低 安値 저가
    """,
    "close": """
        cierre cerrar fechamento fecho clôture fermeture schluss schlusskurs chiusura
        slot slotkoers sluiting zamknięcie zamknięcia kapanış закрытие закрытия закр
        收盘 收盘价 收盤 收盤價 收市 收市價 終値 종가
        último última últ dernier zuletzt letzter laatste ostatnio ostatni şimdi son
        последняя посл 最新价 現在値 현재가
    """,
    "price": """
        precio preço prix cours kurs preis prezzo koers prijs cena fiyat цена
        价格 價格 成交价 成交價 成交价格 価格 約定値 가격 체결가
    """,
    "volume": """
        stück stücke stuecke volumen volumi wolumen wol hacim hac işlemhacmi объём
        成交量 交易量 成交股數 出来高 売買高 거래량 체결량
        cantidad quantidade quantité quantità aantal miktar количество 数量 umsatz
    """,
    "symbol": """
        tic tscode code secid seccode securityid securitycode stockcode stockid scrip sccode
        tradingsymbol tckrsymb instrumentname productid ric isin permno cusip wkn epic
        símbolo código symbole kürzel codice symbool kod sembol тикер код инструмент
        代码 股票代码 证券代码 代碼 股票代號 證券代號 コード 銘柄コード 종목코드 티커
    """,
    # These identify an instrument less reliably, because a company can change its name.
    "name": """
        name stock stockname company companyname security securityname asset coin market product
        id index nombre nome ativo nom naam nazwa hisse название 名称 股票名称 名稱
        銘柄 銘柄名 종목명
    """,
    "adjusted_close": """
        adjclose adjustedclose closeadj closeadjusted adjusted adjcloseprice adjustedcloseprice
        adjustedclosingprice cierreajustado fechamentoajustado clôtureajustée adjschluss
        bereinigterschlusskurs chiusuraaggiustata cierreajus 复权收盘价 調整後終値 수정종가
    """,
    "dividend": """
        dividend dividends dividendamount divcash exdividend cashdividend divamt div
        dividendo dividendos dividende dividendes dividenden dividendi dywidenda temettü
        дивиденды 股息 配当 配当金 배당금
    """,
    "capital_gain": "capitalgains capitalgain",
    "split": "split splits stocksplit stocksplits splitcoefficient splitfactor splitratio",
    "trade_price": "px tradeprice tradepx lastprice lastpx last ltp p",
    "trade_size": "size quantity amount tradesize lastsize shares q",
    "bid": "bid bidprice bidpx bidpx00 bestbid bestbidprice bidprice1 bid1 bp geld 买一价",
    "ask": "ask askprice askpx askpx00 bestask bestaskprice askprice1 ask1 ap offer brief 卖一价",
    "up_volume": "up upvol upvolume",
    "down_volume": "down downvol downvolume",
    "instrument_id": "instrumentid",
    "publisher_id": "publisherid",
}
# Words that an alias may be combined with, as in "Precio de cierre" and "Kurs otwarcia".
_FILLER_WORDS = """
    precio preço prix cours kurs prezzo koers cena fiyat fiyatı цена de di d le y e und и
    eur usd brl pln try rub chf
"""


def _split_words(text: str) -> list[str]:
    """Split `text` into lowercase words without diacritics."""
    decomposed_text = unicodedata.normalize("NFKD", text.casefold().replace("\u0131", "i"))
    letters = "".join(letter for letter in decomposed_text if not unicodedata.combining(letter))
    return re.findall(r"[^\W_]+", letters)


_NORMALISED_FILLER_WORDS = frozenset(_split_words(_FILLER_WORDS))
_ROLE_AND_RANK_BY_ALIAS = {
    alias: (role, rank)
    for role, aliases in _ALIASES_BY_ROLE.items()
    for rank, alias in enumerate(_split_words(aliases))
}


@lru_cache(maxsize=1024)
def look_up_alias(column_name: str) -> tuple[str | None, int]:
    """Return the role that `column_name` is an alias of, or None, and the rank of that alias."""
    # A unit in parentheses and Alpha Vantage's numbering ("7. dividend amount") are ignored.
    bare_name = re.sub(r"^\d+\. |(?<=\S)\s*[(\uff08].*[)\uff09]\s*$", "", column_name)
    words = _split_words(bare_name)
    significant_words = [word for word in words if word not in _NORMALISED_FILLER_WORDS]
    alias = "".join(significant_words or words[:1])
    return _ROLE_AND_RANK_BY_ALIAS.get(alias, (None, 0))
