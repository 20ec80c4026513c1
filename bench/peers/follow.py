"""The Python end of a round trip from Go: follow.py NAME."""

import contextlib
import sys
import time

import handoff


def main(name: str) -> None:
    with handoff.Node(handoff.Config()) as node, contextlib.suppress(handoff.PeerGoneError):
        conn = None
        while not conn:
            time.sleep(0.01)
            with contextlib.suppress(handoff.PeerGoneError):
                conn = node.dial(name)
        for number, message in enumerate(conn):
            with message:
                if int.from_bytes(message.buffers[0].data[:8], "little") != number:
                    sys.exit("the payload is wrong")
            conn.send()


if __name__ == "__main__":
    main(sys.argv[1])
