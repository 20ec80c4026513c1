"""Frames, as the protocol specifies them."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from ._errors import garbage

PREAMBLE = b"handoff\n"
VERSION = 1
HELLO, REFUSE, RING, ACK, SLAB, DROP, WAKE, MESSAGE, RETURN, CREDIT, CLOSE = range(1, 12)

MAX_META = 64 << 10
MAX_BUFFERS = 4096
MAX_LOANS = 1 << 22
MAX_SLABS = 8192
WINDOW = 256 << 10
CREDIT_ABOVE = 64 << 10
RETIRED = 1 << 31

HEADER = struct.Struct("<IB")
_NUMBER = struct.Struct("<I")
_SPAN = struct.Struct("<IIIQQ")
_MAX_CONTROL = 4096
_MAX_MESSAGE = 4 + MAX_BUFFERS * _SPAN.size + MAX_META + 1

Span = tuple[int, int, int, int, int]  # loan, slab, origin, offset, length
EMPTY_SPAN: Span = (0, 0, 0, 0, 0)


class Hello(NamedTuple):
    lowest: int
    highest: int
    strategy: str
    address: str

    def frame(self) -> bytes:
        texts = (struct.pack("<H", len(text)) + text.encode() for text in (self.strategy, self.address))
        return frame(HELLO, struct.pack("<HHI", self.lowest, self.highest, 0) + b"".join(texts))


def parse_hello(body: bytes) -> Hello:
    try:
        lowest, highest, _, first = struct.unpack_from("<HHIH", body)
        strategy, second = struct.unpack_from(f"<{first}sH", body, 10)
        (address,) = struct.unpack_from(f"{second}s", body, 12 + first)
    except struct.error:
        raise garbage("a hello frame is cut short") from None
    return Hello(lowest, highest, strategy.decode(errors="replace"), address.decode(errors="replace"))


def frame(kind: int, body: bytes = b"") -> bytes:
    return HEADER.pack(len(body), kind) + body


def number_frame(kind: int, number: int, rest: bytes = b"") -> bytes:
    return frame(kind, _NUMBER.pack(number) + rest)


def parse_number(body: bytes) -> int:
    if len(body) < 4:
        raise garbage("a frame is cut short")
    return int.from_bytes(body[:4], "little")


def parse_header(data: bytes | bytearray, at: int = 0) -> tuple[int, int]:
    """Return the kind and the body's length."""
    length, kind = HEADER.unpack_from(data, at)
    if not HELLO <= kind <= CLOSE or length > (_MAX_MESSAGE if kind == MESSAGE else _MAX_CONTROL):
        raise garbage(f"a frame of kind {kind} claims {length} bytes")
    return kind, length


def message_frame(meta: bytes, spans: list[Span]) -> bytes:
    return number_frame(MESSAGE, len(spans), b"".join([*[_SPAN.pack(*span) for span in spans], meta, b"\1"]))


def parse_message(body: bytes) -> tuple[bytes, Iterable[Span]]:
    """Return the meta and spans in a frame's body, whose verdict is left to the caller."""
    count = parse_number(body)
    end = 4 + count * _SPAN.size
    if count > MAX_BUFFERS or not 0 <= len(body) - 1 - end <= MAX_META:
        raise garbage(f"a message of {len(body)} bytes claims {count} buffers")
    return body[end:-1], _SPAN.iter_unpack(body[4:end])


def cost(body_length: int) -> int:
    """Return how much of the window a message frame takes up. Its verdict is no part of the payload."""
    return (body_length - 1 + 8 + 63) & ~63
