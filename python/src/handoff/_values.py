"""Reads the text and the values of a configuration as people write them."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from fractions import Fraction

_NUMBER = r"\d{1,30}(?:\.\d{1,30})?|\.\d{1,30}"
_SECONDS = {
    unit: length
    for units, length in [
        ("ns nsec nanosecond", 1e-9),
        ("us µs μs usec microsecond", 1e-6),
        ("ms msec millisecond", 1e-3),
        ("s sec second", 1.0),
        ("m min minute", 60.0),
        ("h hr hour", 3600.0),
    ]
    for unit in units.split()
}


def text(data: bytes) -> str:
    """Decode UTF-8 or UTF-16, with or without a byte-order mark."""
    encoding = "utf-8"
    if data[:2] == b"\xff\xfe" or data[1:2] == b"\0":
        encoding = "utf-16-le"
    elif data[:2] == b"\xfe\xff" or data[:1] == b"\0":
        encoding = "utf-16-be"
    try:
        decoded = data.decode(encoding)
    except UnicodeDecodeError:
        decoded = "\0"
    if "\0" in decoded:
        raise ValueError("the file is neither UTF-8 nor UTF-16; save it as UTF-8")
    return re.sub("\r\r\n|\r\n?", "\n", decoded.lstrip("\ufeff")).removesuffix("\x1a")


def fold(name: str) -> str:
    return "".join(c for c in name.lower() if c not in "-_" and not c.isspace() and unicodedata.category(c) != "Cf")


def match(name: str, valid: Collection[str], *, open_ended: bool = False) -> str:
    """Return the one of valid that name spells. If open_ended, a name unlike them all stands for itself."""
    spellings = {fold(v): v for v in valid}
    if fold(name) in spellings:
        return spellings[fold(name)]
    near = difflib.get_close_matches(fold(name)[:80], spellings, 1, 0.85 if open_ended else 0)
    if open_ended and not near:
        return name.strip()
    raise ValueError(f"unknown name {name[:80]!r}" + "".join(f": did you mean {spellings[n]!r}?" for n in near))


def table(value: object, valid: Collection[str], *, open_ended: bool = False) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError(f"want a table, not {value!r:.60}")
    spelled = {match(key, valid, open_ended=open_ended): item for key, item in value.items()}
    if len(spelled) < len(value):
        raise ValueError(f"two of {list(value)!r:.200} are the same name: keep one")
    return spelled


def string(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"want text in quotes, not {value!r:.60}")
    return value


def listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def size(value: object) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    found = re.fullmatch(rf"\+?({_NUMBER}) ?(?:([kmgt])(|i|ib|b)|b|bytes?)?", " ".join(str(value).lower().split()))
    if found and (found[2] or "." not in found[1]):
        count = int(Fraction(found[1]) * (1000 if found[3] == "b" else 1024) ** " kmgt".index(found[2] or " "))
        if 0 < count < 1 << 63:
            return count
    raise ValueError(f'{value!r:.60} is not a size; write "2GiB", "1.5 GB", "512m" or a number of bytes')


def seconds(value: object) -> float:
    tidy = "".join(str(value).lower().split())
    terms = re.findall(rf"({_NUMBER})([a-zµμ]+)", tidy)
    lengths = [_SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"), 0) for _, unit in terms]
    if tidy != "0" and not (terms and all(lengths) and "".join(n + u for n, u in terms) == tidy.removeprefix("+")):
        raise ValueError(f'{value!r:.60} is not a duration; write a number and a unit, such as "30s" or "1m"')
    return sum(float(number) * length for (number, _), length in zip(terms, lengths, strict=True))
