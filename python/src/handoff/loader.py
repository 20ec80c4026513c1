"""Makes a Python function the worker of a Go loader.

def load(node: handoff.Node, task: handoff.loader.Task) -> handoff.Message: ...

handoff.loader.serve(load)
"""

import contextlib
import fcntl
import os
import signal
import struct
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

from . import _errors, _wire
from ._buffer import Message
from ._config import Config
from ._conn import Conn
from ._errors import Error, InvalidError, NoSpaceError, PeerGoneError
from ._node import Node

__all__ = ["Task", "is_worker", "serve"]

_VARIABLE = "HANDOFF_WORKER"
_TASK = struct.Struct("<QQ")
_ANSWER = struct.Struct("<QBB")
_MAX_META = _wire.MAX_META - _ANSWER.size
_EXIT_TIME = 0.7


@dataclass(frozen=True)
class Task:
    """One item of the sequence that the parent maps."""

    index: int
    data: bytes
    _unwanted: Callable[[], bool] = field(default=bool, repr=False)

    def items(self) -> list[int]:
        """Return the numbers of the items in a task that Go's loader.Batches made."""
        return [item for (item,) in struct.iter_unpack("<Q", self.data)]

    def cancelled(self) -> bool:
        """Tell whether the result is no longer wanted. A long task should ask now and then."""
        return self._unwanted()


class _Worker:
    def __init__(self, name: str) -> None:
        self.name, self.cancelled = name, 0
        _die_with_parent(os.environ.pop(_VARIABLE + "_LIFELINE", ""))
        self.node = Node(Config.parse(os.fsencode(os.environ.pop(_VARIABLE + "_CONFIG", ""))))
        self.node._ledger.sole_user = True
        control = self.node.dial(name)
        control.recv()  # the greeting
        threading.Thread(target=self._obey, args=[control], name="handoff control", daemon=True).start()

    def _obey(self, control: Conn) -> None:
        with contextlib.suppress(Error):
            for message in control:
                if len(message.meta) == 8:
                    self.cancelled = max(self.cancelled, int.from_bytes(message.meta, "little"))
        self.cancelled = 1 << 64
        if not self.node._closing:
            threading.Event().wait(_EXIT_TIME)
            os._exit(1)

    def answer(self, conn: Conn, request: Message, fn: Callable[[Node, Task], Message]) -> None:
        with request:
            serial, index = _TASK.unpack_from(request.meta)
            data = b"".join([request.meta[_TASK.size :], *(buffer.data for buffer in request.buffers)])
        try:
            if serial <= self.cancelled:
                raise Error("the task is cancelled")
            result = fn(self.node, Task(index, data, lambda: serial <= self.cancelled))
            if not isinstance(result, Message):
                raise TypeError(f"the function returned a {type(result).__name__}, not a handoff.Message")
            with result:
                if len(result.meta) > _MAX_META:
                    raise NoSpaceError(f"the meta is over the limit of {_MAX_META} bytes; put it in a Buffer")
                conn.send(_ANSWER.pack(serial, 0, 0) + result.meta, *result.buffers)
        except Exception as error:
            message = f"{type(error).__name__}: {error}".replace("\0", "?")
            if isinstance(error, NoSpaceError):
                message += f" (this worker's share of max_memory is {self.node._ledger.budget} bytes)"
            half = _MAX_META // 2 - 1
            body = message.encode(errors="replace")[:half], traceback.format_exc().encode(errors="replace")[-half:]
            conn.send(_ANSWER.pack(serial, _errors.status_of(error), 0) + b"\0".join(body))


def _die_with_parent(lifeline: str) -> None:
    """Have the kernel kill this process when the parent's pipe closes. A thread would need the GIL for that."""
    with contextlib.suppress(ValueError, OSError):
        fd, inode = map(int, lifeline.split(":"))
        if os.fstat(fd).st_ino == inode:
            os.set_inheritable(fd, False)
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)


_worker: _Worker | None = None


def _join() -> _Worker | None:
    global _worker
    if name := os.environ.pop(_VARIABLE, ""):
        _worker = _Worker(name)
    return None if _worker is None or _worker.node._ledger.forked else _worker


def is_worker() -> bool:
    """Tell whether a loader started this process. If so, it ends with its parent from the first call on."""
    return _join() is not None


def serve(fn: Callable[[Node, Task], Message]) -> None:
    """Do tasks with fn until the loader has gone. What fn returns is sent and released, and what it raises reported."""
    if not (worker := _join()):
        raise InvalidError("no loader started this process")
    with worker.node, worker.node.dial(worker.name) as conn, contextlib.suppress(PeerGoneError):
        for request in conn:
            worker.answer(conn, request, fn)
