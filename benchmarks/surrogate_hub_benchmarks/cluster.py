"""Pointing joblib at a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from distributed import Client
from joblib import parallel_config
from joblib._dask import DaskDistributedBackend

from surrogate_hub.errors import SurrogateError

_PATIENCE_SECONDS = 10


class _AlwaysRemote(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        # Given a cluster with one thread, joblib would run the cells on this machine instead.
        return max(2, super().effective_n_jobs(n_jobs))


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send joblib's work to the scheduler at `address`, whose workers have this version."""
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SurrogateError(f"No Dask scheduler answers at {address!r}: {error}") from error
    with client:
        _check_workers(client, address)
        with parallel_config(backend=_AlwaysRemote(client=client), n_jobs=-1):
            yield


def _check_workers(client: Client, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise SurrogateError(f"The Dask scheduler at {address!r} has no workers.") from None
    ours = version("surrogate-hub")
    for worker, theirs in client.run(version, "surrogate-hub", on_error="return").items():
        if theirs != ours:
            raise SurrogateError(f"The worker {worker} needs surrogate-hub {ours}: got {theirs!r}.")
