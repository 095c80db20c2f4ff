"""Currencies as they are printed."""

import re

SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₺": "TRY", "₪": "ILS", "฿": "THB", "₫": "VND", "₱": "PHP"}
SIGNS |= {"zł": "PLN", "Kč": "CZK", "RM": "MYR", "Rp": "IDR", "R$": "BRL", "US$": "USD", "S$": "SGD", "HK$": "HKD"}
SHARED_SIGNS = {"$": "USD", "¥": "JPY", "￥": "JPY", "Rs": "INR", "kr": "SEK", "DH": "MAD"}
"""Several currencies have each of these, so the code is only a guess."""
_MORE_CODES = "CHF CAD AUD NZD CNY NOK DKK HUF RON UAH MXN ZAR AED SAR TWD"
CODES = sorted({*SIGNS.values(), *SHARED_SIGNS.values(), *_MORE_CODES.split()})

_SPELLINGS = sorted([*SIGNS, *SHARED_SIGNS, *CODES], key=len, reverse=True)
SIGN = re.compile(rf"(?<![^\W\d_])(?:{'|'.join(map(re.escape, _SPELLINGS))})(?![^\W\d_])")
