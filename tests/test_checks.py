"""Seeds, and the memory that a job may use."""

import numpy as np
import pytest

import glmsim as gs
from glmsim import checks

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())
GB = 10**9


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.SFC64, np.random.RandomState])
def test_a_generator_as_a_seed_is_advanced_and_repeats_from_the_same_state(make):
    first, second = (
        [MODEL.sample(11, 2, generator).checksum for _ in range(2)]
        for generator in (make(3), make(3))
    )
    assert first == second
    assert first[0] != first[1]


def test_integers_and_sequences_are_numpys_own_seeds():
    sequence = np.random.SeedSequence(7)
    for seed in (7, sequence, sequence):
        assert (checks.seed(seed).generate_state(4) == sequence.generate_state(4)).all()


VERSION_1 = {
    "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/job/step\n0::/\n",
    "sys/fs/cgroup/memory/other/memory.limit_in_bytes": "1\n",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes": f"{2 * GB}\n",
    "sys/fs/cgroup/memory/job/memory.stat": f"rss 0\ntotal_cache 999\ntotal_rss {2 * GB - 1000}\n",
    "sys/fs/cgroup/memory/job/step/memory.limit_in_bytes": "9223372036854771712\n",
}
VERSION_2 = {
    "proc/self/cgroup": "0::/job/step\n",
    "sys/fs/cgroup/job/memory.max": f"{2 * GB}\n",
    "sys/fs/cgroup/job/memory.stat": f"anon {2 * GB - 1000}\nfile 999\n",
    "sys/fs/cgroup/job/step/memory.max": "max\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_limit_of_a_job_bounds_the_memory(tmp_path, monkeypatch, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert checks.available_memory(tmp_path) == 1000 < checks.available_memory(tmp_path / "none")
    total = checks._total_memory(tmp_path)
    monkeypatch.setattr(checks, "_total_memory", lambda: total)
    checks.fits_in_memory("A table", 1.9 * GB)
    with pytest.raises(MemoryError, match=r"A table needs 2\.1 GB, but the memory here is 2\.0"):
        checks.fits_in_memory("A table", 2.1 * GB)
