"""A loader worker that obeys its tasks."""

import ctypes
import os

import handoff
import handoff.loader


def do(node, task):
    if task.data == b"raise":
        _unreleased = node.alloc(1 << 20)
        raise KeyError("no such label")
    if task.data == b"segfault":
        ctypes.string_at(0)
    if task.data == b"greedy":
        return handoff.Message(b"", (node.alloc(600_000), node.alloc(600_000)))
    if task.data == b"hog":
        print(os.getpid(), flush=True)
        ctypes.PyDLL(None).pause()  # with the GIL held
    buffer = node.alloc(1 << 20)
    buffer.data[: len(task.data)] = task.data.upper()
    return handoff.Message(b"%d" % task.index, (buffer.slice(0, len(task.data)),))


if __name__ == "__main__":
    handoff.loader.serve(do)
