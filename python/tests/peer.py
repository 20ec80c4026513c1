"""The other end of the tests, in Python: peer.py dial|listen NAME. It does what gopeer does."""

import sys

import handoff


def obey(node, conn, message, held):
    verb, *numbers = message.meta.split() or [b""]
    if verb == b"make":
        size, count = map(int, numbers)
        for i in range(count):
            with node.alloc(size) as buffer:
                buffer.data[:] = bytes([i % 256]) * size
                conn.send(b"", buffer)
    elif verb == b"hold":
        held += [buffer.data for buffer in message.buffers]
        conn.send()
    elif verb == b"stats":
        stats = node.stats()
        conn.send(f"{stats.in_use_bytes} {stats.borrowed_bytes} {stats.retired_bytes}".encode())
    else:
        conn.send(message.meta, *message.buffers)


def main(role, name):
    with handoff.Node() as node:
        if role == "dial":
            conn = node.dial(name)
        else:
            listener = node.listen(name)
            print("listening", flush=True)
            conn = listener.accept()
        held, end = [], "closed"
        try:
            for message in conn:
                if message.meta == b"close":
                    return
                with message:
                    obey(node, conn, message, held)
        except handoff.PeerGoneError:
            end = "died"
        print(end, sum(map(sum, held)))


if __name__ == "__main__":
    main(*sys.argv[1:])
