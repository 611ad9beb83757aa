"""Limits, on files laid out as the kernel's documentation of cgroups gives them."""

import os

import pytest

import surrogate_hub as sh
from surrogate_hub import cgroups, threads
from surrogate_hub.memory import available_bytes, require_memory

MB = 10**6
TASK = "/slurm/job_7/step_0/task_0"


@pytest.fixture
def system(tmp_path, monkeypatch):
    def lay_out(version, files, group=TASK, root="/"):
        if version == 2:
            member, kind = f"0::{group}", "cgroup2 cgroup2 rw,nsdelegate"
        else:
            member, kind = f"4:cpu,memory:{group}\n3:cpuset:/\n0::/", "cgroup cgroup rw,cpu,memory"
        mounts = (
            "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
            f"30 22 0:26 {root} {tmp_path}/fs rw shared:4 master:2 - {kind}"
        )
        own = {"cgroup": member, "mountinfo": mounts}
        for name, text in (own | {f"fs/{name}": text for name, text in files.items()}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    threads._cpu_quota.cache_clear()
    yield lay_out
    threads._cpu_quota.cache_clear()


def limits(version, folder, memory=None, cores=None):
    """A group that holds 40 MB, of which 30 are cached files."""
    if version == 2:
        files = {
            "memory.max": memory or "max",
            "memory.current": 40 * MB,
            "memory.stat": f"anon {10 * MB}\ninactive_file {20 * MB}\nactive_file {10 * MB}",
            "cpu.max": f"{int(cores * 50_000) if cores else 'max'} 50000",
        }
    else:
        files = {
            "memory.limit_in_bytes": memory or 9223372036854771712,
            "memory.usage_in_bytes": 40 * MB,
            "memory.stat": f"total_inactive_file {20 * MB}\ntotal_active_file {10 * MB}",
            "cpu.cfs_quota_us": int(cores * 50_000) if cores else -1,
            "cpu.cfs_period_us": 50_000,
        }
    return {f"{folder}/{name}": text for name, text in files.items()}


@pytest.mark.parametrize("version", [1, 2])
class TestEachVersion:
    def test_the_tightest_ancestor_binds(self, system, version):
        job = limits(version, "slurm/job_7", 100 * MB, 2.5)
        other = limits(version, "slurm/job_8", 60 * MB, 1)
        system(version, limits(version, TASK) | job | other | limits(version, "slurm", 200 * MB, 8))
        assert (available_bytes(), threads.usable_cores()) == (90 * MB, 3)
        with pytest.raises(sh.SurrogateError, match=r"0\.1 GB is available"):
            require_memory(200 * MB, "This", "")

    @pytest.mark.parametrize("group", ["/", "/docker/abc"])
    def test_a_container_sees_its_own_group_at_the_top(self, system, version, group):
        system(version, limits(version, ".", 100 * MB, 0.5), group, root=group)
        assert (available_bytes(), threads.usable_cores()) == (90 * MB, 1)

    def test_groups_without_limits_leave_the_machine(self, system, version):
        system(version, limits(version, TASK))
        assert available_bytes() > 200 * MB
        assert threads.usable_cores() == 16


def test_a_system_without_groups_has_no_limit(system):
    assert available_bytes() > 200 * MB
    assert threads.usable_cores() == 16
