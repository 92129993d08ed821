"""Reach a Dask scheduler by its address."""

import os
import threading
from typing import Any

from widemargin.extras import require

PATIENCE = 5  # seconds for a scheduler to answer
WORKER_PATIENCE = 60  # seconds for a worker to start

_clients: dict[tuple[int, str], Any] = {}
_lock = threading.Lock()


def connect(address: str) -> Any:
    """Give this process's client for a scheduler that has workers. Do not close it."""
    if not isinstance(address, str):
        raise ValueError(f"scheduler must be an address like 'tcp://host:8786', not {address!r}.")
    distributed, key = require("distributed", "dask", "A scheduler"), (os.getpid(), address)
    with _lock:
        try:
            if key not in _clients or _clients[key].status != "running":
                _clients[key] = distributed.Client(address, timeout=PATIENCE, set_as_default=False)
            client = _clients[key]
            workers = client.nthreads()
        except (OSError, ValueError) as error:
            _clients.pop(key, None)
            raise ConnectionError(f"No Dask scheduler answers at {address}: {error}") from None
    if not workers:
        wait_for_a_worker(client)
    return client


def wait_for_a_worker(client: Any) -> None:
    """An adaptive cluster starts a worker only for a task that is waiting, so this submits one."""
    address, request = client.scheduler.address, client.submit(int, pure=False)
    try:
        client.wait_for_workers(1, timeout=WORKER_PATIENCE)
    except TimeoutError:
        raise ConnectionError(
            f"The Dask scheduler at {address} has had no workers for {WORKER_PATIENCE} seconds."
        ) from None
    finally:
        request.release()
