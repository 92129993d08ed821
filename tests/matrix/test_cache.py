import os

import pytest

from widemargin.matrix.cache import usable_memory

pytestmark = pytest.mark.skipif(not hasattr(os, "sysconf"), reason="needs sysconf")
V1, V2 = "5:cpu,cpuacct:/other\n4:memory:/jobs/7\n0::/\n", "0::/jobs/7\n"


def system(root, groups, limits):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text))
    return root


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        (V1, {"memory/memory.limit_in_bytes": 2**26}),
        (V1, {"memory/memory.limit_in_bytes": 2**62, "memory/jobs/7/memory.limit_in_bytes": 2**26}),
        (V2, {"memory.max": f"{2**26}\n"}),
        (V2, {"jobs/memory.max": 2**26, "jobs/7/memory.max": "max\n", "jobs/8/memory.max": 1}),
    ],
)
def test_follows_the_limit_of_a_control_group(groups, limits, tmp_path):
    assert usable_memory(system(tmp_path, groups, limits)) == 2**26


def test_without_a_limit_it_is_the_machines_memory(tmp_path):
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert usable_memory(tmp_path / "no groups") == whole
    assert usable_memory(system(tmp_path, V1, {"memory/memory.limit_in_bytes": 2**62})) == whole
