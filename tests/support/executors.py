"""An executor on a local Dask cluster with two workers."""

from contextlib import contextmanager


@contextmanager
def dask():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        yield client.get_executor(pure=False)
