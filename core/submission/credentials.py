"""When a proxy or a token expires. Nothing else is taken from the file, and no signature is checked."""

import base64
import calendar
import json
import math
import re
import time
from pathlib import Path

_MOST_BYTES = 1 << 16
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]*)")
# A certificate's first pair of times, in DER, is its validity. Years from 2050 on have four digits.
_NOT_AFTER = re.compile(rb"(?:\x17\x0d\d{12}|\x18\x0f\d{14})Z(?:\x17\x0d(\d{12})|\x18\x0f(\d{14}))Z")
_JWT_CLAIMS = re.compile(rb"^[^#\n]*?\beyJ[\w-]*\.([\w-]+)\.", re.MULTILINE)


def expiry(path: Path) -> float | None:
    """When the first of a proxy's certificates ends, or a JSON Web Token does. None for any other file."""
    try:
        with path.open("rb") as stream:
            text = stream.read(_MOST_BYTES)
        times = [*map(_not_after, _CERTIFICATE.findall(text)), *map(_exp, _JWT_CLAIMS.findall(text)[:1])]
    except (OSError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        return None
    return min(filter(math.isfinite, times), default=None)


def _not_after(certificate: bytes) -> float:
    short, full = _NOT_AFTER.findall(base64.b64decode(certificate))[0]
    return calendar.timegm(time.strptime((full or b"20" + short).decode(), "%Y%m%d%H%M%S"))


def _exp(claims: bytes) -> float:
    return float(json.loads(base64.urlsafe_b64decode(claims + b"=="))["exp"])
