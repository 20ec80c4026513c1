"""Answers each batch of images with the mean of each image's channels."""

import json
import sys

import numpy

import handoff


def main(name: str) -> None:
    with handoff.Node() as node, node.dial(name) as conn:
        for message in conn:
            with message:
                meta = json.loads(message.meta)
                batch = numpy.frombuffer(message.buffers[0].data, meta["dtype"]).reshape(meta["shape"])  # Go's pages
                shape = batch.shape[:2]
                with node.alloc(4 * shape[0] * shape[1]) as reply:
                    batch.mean(axis=(2, 3), out=numpy.frombuffer(reply.data, "float32").reshape(shape))
                    conn.send(json.dumps({"dtype": "float32", "shape": shape}).encode(), reply)
                del batch  # the memory goes back with its last view


if __name__ == "__main__":
    main(sys.argv[1])
