"""The same work on torch.multiprocessing: pytorch.py SHARING trip|copy|stream|loader SIZE.

Tensors are made in shared memory, as DataLoader's own collation does, which saves a copy; only the trip called
"copy" sends an ordinary tensor. They go through a SimpleQueue, which has no feeder thread, and are read and written
through NumPy, whose indexing is quicker.
"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.multiprocessing
import torch.utils.data

SHARING, GAME, SIZE = sys.argv[1], sys.argv[2], int(sys.argv[3])
STREAMING = GAME in ("stream", "loader")


def make(number: int) -> Any:
    if GAME == "copy":
        tensor = torch.empty(SIZE, dtype=torch.uint8)
    else:
        tensor = torch.empty(0, dtype=torch.uint8).set_(torch.UntypedStorage._new_shared(SIZE))
    data = tensor.numpy()
    if STREAMING:
        data.fill(0)
    data[0], data[-64] = number % 200, number % 200
    return tensor


def check(tensor: Any, number: int) -> None:
    data = tensor.numpy()
    if data[0] != number % 200 or (STREAMING and data[::64].sum() != 2 * (number % 200)):
        sys.exit("the payload is wrong")


def pair() -> Callable[[int], None]:
    forth, back = torch.multiprocessing.SimpleQueue(), torch.multiprocessing.SimpleQueue()

    def follow() -> None:
        while True:
            check(*forth.get())
            back.put(None)

    def play(n: int) -> None:
        ahead = 4 if STREAMING else 1
        for i in range(n + ahead):
            if i >= ahead:
                back.get()
            if i < n:
                forth.put((make(i), i))

    torch.multiprocessing.Process(target=follow, daemon=True).start()
    return play


class Batches:
    count = 0

    def __getitem__(self, number: int) -> Any:
        return make(number)

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.count))


def loader() -> Callable[[int], None]:
    batches: Any = Batches()
    epochs = torch.utils.data.DataLoader(batches, None, sampler=batches, num_workers=2, persistent_workers=True)

    def play(n: int) -> None:
        batches.count = n
        for i, batch in enumerate(epochs):
            check(batch, i)

    return play


def main() -> None:
    torch.set_num_threads(1)
    torch.multiprocessing.set_start_method("fork")
    torch.multiprocessing.set_sharing_strategy(SHARING)
    play = loader() if GAME == "loader" else pair()
    for line in sys.stdin:
        start = time.perf_counter_ns()
        play(int(line))
        print(time.perf_counter_ns() - start, flush=True)


if __name__ == "__main__":
    main()
