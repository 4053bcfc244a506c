"""Finds each point's nearest centre, block by block, on a Dask cluster.

Usage: python nearest_on_dask.py [SCHEDULER_ADDRESS]      Without an address, it starts a cluster on this machine.

The kernel travels to the workers as its text, and each compiles it once, for its own processor.
"""

import sys

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import sair

NEAREST = """
def nearest(Points: f32[n, d], Centres: f32[k, d], Labels: index[n]) {
  distance[i, c] = sum[l]((Points[i, l] - Centres[c, l]) * (Points[i, l] - Centres[c, l]))
  Labels[i] = argmin[c](distance[i, c])
}
"""


def main() -> None:
    nearest = sair.compile(NEAREST, threads=1)  # Dask already runs a task on each core.
    centres = 10 * np.eye(8, 16, dtype=np.float32)
    origins = da.arange(400_000, chunks=50_000) % len(centres)
    noise = da.random.default_rng(0).random((len(origins), 16), dtype=np.float32, chunks=(50_000, 16))
    points = noise + origins.map_blocks(centres.__getitem__, new_axis=1, chunks=noise.chunks, dtype=np.float32)

    labels = points.map_blocks(nearest, centres, drop_axis=1, dtype=np.int64)
    print(f"{(labels == origins).sum().compute()} of {len(origins)} points are nearest to the centre they came from")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        with Client(sys.argv[1]):
            main()
    else:
        with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster, Client(cluster):
            main()
