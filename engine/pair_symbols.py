"""Recognise the symbols of cryptocurrency pairs and of major currency pairs."""

import re

DOLLAR_STABLECOINS = ("USDT", "USDC", "FDUSD", "BUSD", "TUSD", "DAI")
_FIAT_CURRENCIES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|CNH|HKD|SGD|KRW|INR|TRY|BRL|MXN|ZAR|RUB|SEK|NOK|DKK|PLN"
)
_METALS = "XAU|XAG|XPT|XPD"
_COINS = (
    "BTC|XBT|ETH|BNB|SOL|XRP|ADA|DOGE|XDG|LTC|BCH|DOT|LINK|AVAX|MATIC|POL|SHIB|TRX|XLM|XMR|ETC|"
    "ATOM|UNI|AAVE|EOS|XTZ|ZEC|DASH|NEAR|ALGO|FIL|APT|ARB|SUI|TON|PEPE|LUNA|HBAR|ICP|USDT|USDC"
)
_STABLECOINS = "|".join(DOLLAR_STABLECOINS)
_CRYPTO_PAIR_PATTERN = re.compile(
    "|".join(
        (
            r"[A-Z\d]+[-/_]?(?:USDT|USDC|FDUSD)",
            r"[A-Z\d]+[-/_](?:BTC|XBT|ETH|BNB|BUSD|TUSD|DAI)",
            r"[A-Z\d]{3,}(?:BTC|XBT|ETH|BNB)",  # a shorter prefix is a fund, such as GBTC
            rf"T?(?:{_COINS})[-/_]?(?:{_FIAT_CURRENCIES}|BUSD|TUSD|DAI)",  # T is Bitfinex's prefix
            rf"X(?:{_COINS})Z(?:{_FIAT_CURRENCIES})",  # Kraken
            rf"(?:{_FIAT_CURRENCIES})-(?:{_COINS})",  # Upbit
            rf"(?!(?:{_FIAT_CURRENCIES}|{_METALS})-)[A-Z\d]{{2,}}-USD",  # Yahoo and Coinbase
        )
    )
)
# The pairs whose tick size and spread match the fx preset.
_MAJOR_CURRENCY_PAIR_PATTERN = re.compile(r"(?:EUR|GBP|AUD|NZD)[-/_.]?USD|USD[-/_.]?(?:CAD|CHF)")
_QUOTE_CURRENCY_PATTERN = re.compile(
    rf"(?P<upbit>{_FIAT_CURRENCIES})-(?:{_COINS})|"
    rf"(?:(?:{_COINS})[-/_]?|.+?)(?P<quote>{_FIAT_CURRENCIES}|{_STABLECOINS}|BTC|XBT|ETH|BNB)"
)
_FIAT_PAIR_PATTERN = re.compile(
    rf"(?:(?:{_FIAT_CURRENCIES}|{_METALS})[-/_.]?|[A-Z\d]+[-/_])(?:{_FIAT_CURRENCIES})"
)
_EXCHANGE_PREFIX_PATTERN = re.compile(r"^\w+:(?=.{5})")
_SUFFIX_PATTERN = re.compile(r"(?:[-_]?(?:PERP|PERPETUAL|SWAP))?(?::\w+|\.(?!USD|CAD|CHF)\w+|=X)?$")


def is_crypto_pair(symbol: str) -> bool:
    """Return whether `symbol` is a pair such as BTCUSDT, BTC-USD or BINANCE:BTCUSDT.P."""
    return bool(_CRYPTO_PAIR_PATTERN.fullmatch(_remove_affixes(symbol)))


def is_major_currency_pair(symbol: str) -> bool:
    return bool(_MAJOR_CURRENCY_PAIR_PATTERN.fullmatch(_remove_affixes(symbol)))


def find_quote_currency(symbol: str) -> str | None:
    """Return the currency in which the pair `symbol` is priced, or None if it is not a pair."""
    pair = _remove_affixes(symbol)
    if symbol.upper().endswith("=X") and len(pair) == 3:  # Yahoo's JPY=X is USDJPY
        return pair
    if not (is_crypto_pair(symbol) or _FIAT_PAIR_PATTERN.fullmatch(pair)):
        return None
    match = _QUOTE_CURRENCY_PATTERN.fullmatch(pair)
    return (match["upbit"] or match["quote"]).replace("XBT", "BTC") if match else None


def _remove_affixes(symbol: str) -> str:
    """Remove the exchange, the settlement currency and the marker of a perpetual future."""
    unprefixed_symbol = _EXCHANGE_PREFIX_PATTERN.sub("", symbol.strip().upper())
    return _SUFFIX_PATTERN.sub("", unprefixed_symbol)
