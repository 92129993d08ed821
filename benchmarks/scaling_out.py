"""Time one large fit on two threads and elsewhere: python benchmarks/scaling_out.py gpu | cluster

The problem is Fashion-MNIST's 60,000 rows, odd against even labels.
"""

import argparse
import pickle
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from datasets import Split, load
from exactness import kkt_gap
from timing import best_time, describe_machine

from widemargin import SVC
from widemargin.scheduler import connect


def measure(data: Split, **place) -> tuple[float, float]:
    model = SVC(C=10, gamma=0.01, **place)
    model.fit(data.X[:6000], data.y[:6000]).predict(data.X_test)  # Compile and connect.
    fit = best_time(lambda: model.fit(data.X, data.y))
    predict = best_time(lambda: model.predict(data.X_test))
    print(
        f"{place}: fit {fit:.3f} s, predict {predict:.3f} s, {len(model.support_)} support vectors,"
        f" gap {kkt_gap(model, data.X, data.y):.5f}, score {model.score(data.X_test, data.y_test)}"
    )
    return fit, predict


def count_traffic(data: Split, address: str) -> None:
    """Fit once more, and say where the time and the bytes go."""
    from distributed import Client, Future

    from widemargin.matrix.cluster import ClusterMatrix, Share, _Spread

    model, client = SVC(C=10, gamma=0.01, scheduler=address), connect(address)
    with (
        recorded(_Spread, "deal") as deals,
        recorded(ClusterMatrix, "apply_with_errors") as products,
        recorded(Client, "scatter") as scatters,
        recorded(Client, "submit") as tasks,
        recorded(Future, "result") as answers,
    ):
        began = time.perf_counter()
        model.fit(data.X, data.y)
        whole = time.perf_counter() - began
    dealing, waiting = (sum(call.seconds for call in calls) for calls in (deals, products))
    shares = [call.arguments[1] for call in scatters if isinstance(call.arguments[1], Share)]
    long = [call.arguments[1] for call in scatters if not isinstance(call.arguments[1], Share)]
    short = [call.arguments[2] for call in tasks if not isinstance(call.arguments[2], Future)]
    trip = best_time(lambda: client.submit(int, pure=False).result())
    print(
        f"{model.n_iter_[0]} pair updates in {whole:.2f} s: {dealing:.2f} s to deal the rows, "
        f"{waiting:.2f} s in {len(products)} products, {whole - dealing - waiting:.2f} s here\n"
        f"{len(products) + len(long)} round trips; an empty one takes {trip * 1e3:.1f} ms\n"
        f"MB: {megabytes(shares)} of rows, {megabytes(long)} of columns sent once, "
        f"{megabytes(short)} of columns inside tasks, "
        f"{megabytes(call.arguments[4] for call in tasks)} of row numbers, "
        f"{megabytes(call.result for call in answers)} of answers"
    )


@contextmanager
def recorded(owner: type, name: str) -> Iterator[list[SimpleNamespace]]:
    method, calls = getattr(owner, name), []

    def record(*arguments: object, **named: object) -> object:
        began = time.perf_counter()
        result = method(*arguments, **named)
        seconds = time.perf_counter() - began
        calls.append(SimpleNamespace(arguments=arguments, result=result, seconds=seconds))
        return result

    with patch.object(owner, name, record):
        yield calls


def megabytes(messages: Iterable[object]) -> str:
    return f"{sum(len(pickle.dumps(message)) for message in messages) / 1e6:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("where", choices=["gpu", "cluster"])
    where, data = parser.parse_args().where, load(Path(), "fashion-60000-parity")
    print(describe_machine())
    local = measure(data, n_threads=2)
    if where == "gpu":
        other = measure(data, device="cuda")
    else:
        from distributed import LocalCluster

        settings = {
            "threads_per_worker": 1,
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
        }
        with LocalCluster(n_workers=2, **settings) as cluster:
            other = measure(data, scheduler=cluster.scheduler_address)
            count_traffic(data, cluster.scheduler_address)
            connect(cluster.scheduler_address).close()
    print(f"Speed-up: fit {local[0] / other[0]:.2f}, predict {local[1] / other[1]:.2f}")


if __name__ == "__main__":
    main()
