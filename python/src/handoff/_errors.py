"""The errors, and how they cross a socket."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """The base of handoff's own errors. It also raises TimeoutError, EOFError and OSError."""


class InvalidError(Error, ValueError):
    """A malformed argument or configuration, or a peer that broke the protocol."""


class GoneError(Error):
    """Shared memory can no longer be reached by its name."""


class PeerGoneError(Error, ConnectionError):
    """The other process has closed or died, or is not there."""


class NoSpaceError(Error):
    """Memory, disk, descriptors or a stated limit ran out."""


class ClosedError(Error):
    """The thing is closed or released, or belongs to the process that this one was forked from."""


class UnsupportedError(Error):
    """The strategy cannot run here, or the two ends do not match."""


class BudgetTimeoutError(NoSpaceError, TimeoutError):
    """The time ran out while max_memory was used up."""


_KINDS: dict[int, type[Exception]] = {
    2: InvalidError,
    3: GoneError,
    4: PeerGoneError,
    5: NoSpaceError,
    6: UnsupportedError,
    7: PermissionError,
}

_REMEDIES = {
    errno.EMFILE: "raise the limit on open files (ulimit -n)",
    errno.ENFILE: "the system has no free descriptor",
    errno.ENOMEM: "free some memory, or raise vm.max_map_count",
    errno.ENOSPC: "enlarge the volume (docker run --shm-size), or use file_descriptor",
    errno.EDQUOT: "raise the disk quota",
}


def status_of(error: BaseException) -> int:
    return next((status for status, kind in _KINDS.items() if isinstance(error, kind)), 1)


def encode(error: Exception | None) -> bytes:
    """Return a status and its text."""
    if error is None:
        return b"\0"
    return bytes([status_of(error)]) + str(error).encode(errors="replace")[:1024]


def decode(outcome: bytes) -> Exception | None:
    if not outcome:
        raise garbage("a status is missing")
    if outcome[0] == 0:
        return None
    text = "".join(c if c.isprintable() else "?" for c in outcome[1:1025].decode(errors="replace"))
    return _KINDS.get(outcome[0], Error)(f"the peer says: {text}")


def garbage(what: str) -> InvalidError:
    return InvalidError(f"the peer broke the protocol: {what}")


@contextmanager
def scarcity(action: str) -> Iterator[None]:
    """Turn the OS's ways of running out into NoSpaceError."""
    try:
        yield
    except OSError as error:
        if error.errno in _REMEDIES:
            raise NoSpaceError(f"{action}: {error.strerror}; {_REMEDIES[error.errno]}") from error
        raise
