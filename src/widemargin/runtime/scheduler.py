"""Reach a Dask scheduler by its address."""

import os
import threading
from typing import Any

from widemargin.extras import require

PATIENCE = 5  # seconds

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
            workers = _clients[key].nthreads()
        except (OSError, ValueError) as error:
            _clients.pop(key, None)
            raise ConnectionError(f"No Dask scheduler answers at {address}: {error}") from None
    if not workers:
        try:
            _clients[key].wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise ConnectionError(f"The Dask scheduler at {address} has no workers.") from None
    return _clients[key]
