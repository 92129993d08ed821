"""Time one large fit on two threads and elsewhere: python benchmarks/scaling_out.py gpu | cluster

The problem is Fashion-MNIST's 60,000 rows, odd against even labels.
"""

import argparse
import pickle
from pathlib import Path
from statistics import mean

from datasets import Split, load
from exactness import kkt_gap
from timing import best_time, describe_machine

from widemargin import SVC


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
    """Fit once more, and weigh what goes to and from the workers after the rows are spread."""
    from distributed import Client, Future

    from widemargin.matrix.cluster import ClusterMatrix

    sent, received, products = [], [], []
    submit, result, apply = Client.submit, Future.result, ClusterMatrix.apply

    def weighed(sizes: list[int], message: object) -> object:
        sizes.append(len(pickle.dumps(message)))
        return message

    Client.submit = lambda self, call, *rest, **named: submit(
        self, weighed(sent, call), *rest, **named
    )
    Future.result = lambda *arguments: weighed(received, result(*arguments))
    ClusterMatrix.apply = lambda *arguments: products.append(None) or apply(*arguments)
    SVC(C=10, gamma=0.01, scheduler=address).fit(data.X, data.y)
    Client.submit, Future.result, ClusterMatrix.apply = submit, result, apply
    print(
        f"{len(products)} products of one round trip each; for each worker and product, "
        f"{mean(sent) / 1e3:.0f} kB out and {mean(received) / 1e3:.0f} kB back"
    )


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

        settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=2, **settings) as cluster:
            other = measure(data, scheduler=cluster.scheduler_address)
            count_traffic(data, cluster.scheduler_address)
    print(f"Speed-up: fit {local[0] / other[0]:.2f}, predict {local[1] / other[1]:.2f}")


if __name__ == "__main__":
    main()
