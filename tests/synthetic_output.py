"""Writes made-up files of output format 1, for sizes and faults that no test run can produce."""

import h5py
import numpy as np

# One step of 1 ms: (phase, lane, begin, end, alone), in seconds.
STEP = [
    ("bulk", "bulk", 0.0, 8e-4, 8e-4),
    ("boundary", "boundary", 1e-5, 6e-4, 1e-4),
    ("copy_out", "copy_out", 6e-4, 7e-4, np.nan),
    ("message_wait", "mpi", 7e-4, 8.5e-4, np.nan),
    ("copy_in", "copy_in", 8.5e-4, 9.5e-4, np.nan),
    ("unpack", "boundary", 9.5e-4, 9.9e-4, 4e-5),
]
TRACED_STEPS = 4


def table(**columns):
    def column(values):
        values = np.asarray(values)
        return np.char.encode(values, "utf-8") if values.dtype.kind == "U" else values

    return np.rec.fromarrays([column(values) for values in columns.values()], names=list(columns))


def trace_table(ranks):
    rank, step, span = np.indices((ranks, TRACED_STEPS, len(STEP))).reshape(3, -1)
    phase, lane, begin, end, alone = (np.array(column)[span] for column in zip(*STEP, strict=True))
    start = 1e-3 * step
    return table(
        rank=rank,
        step=step,
        phase=phase,
        lane=lane,
        begin=start + begin,
        end=start + end,
        alone=alone,
    )


def write_timings(file, ranks, slow):
    rank, noise = np.arange(ranks), np.random.default_rng(1).uniform
    file["timings/step"] = 1e-3 * noise(0.97, 1.03, (ranks, 100))
    file["timings/step"].attrs["steps_per_sample"] = 1
    for phase, _, begin, end, _ in STEP:
        file[f"timings/phases/{phase}"] = (end - begin) * noise(0.97, 1.03, (ranks, 8))
    file["timings/ranks"] = table(
        rank=rank,
        compute_seconds=8e-4 * noise(0.98, 1.02, ranks) * np.where(rank == slow, 1.5, 1),
        copy_bandwidth_gbs=3000 * noise(0.98, 1.02, ranks),
    )
    file["timings/links"] = table(
        source=(rank + 1) % ranks,
        destination=rank,
        direction=np.full(ranks, 12),
        bytes=np.full(ranks, 1 << 20),
        seconds=1e-4 * noise(0.9, 1.1, ranks),
        path=["staged"] * ranks,
    )
    file["timings/trace"] = trace_table(ranks)


def write_run(path, ranks=2, *, fields=(), host="node", slow=0, config=None, summary=None):
    """Four ranks to a host. The rank `slow` computes slowly, and a finding names it."""
    rank = np.arange(ranks)
    hosts = [f"{host}{number // 4}" for number in rank]
    with h5py.File(path, "w") as file:
        file.attrs.update(format="haloapp", format_version=1, step=100)
        file.create_group("config").attrs.update(
            {
                "grid": fields[0].shape[::-1] if len(fields) else (64, 64, 64),
                "stencil": "star7",
                "precision": "double",
                "transport": "staged",
                "priority": "high",
                "fuse": 1,
                "output": str(path),
            }
            | (config or {})
        )
        file.create_group("summary").attrs.update(
            {
                "ranks": ranks,
                "step": 100,
                "seconds_per_step": 1e-3,
                "gcells_per_s": 100.0,
                "effective_bandwidth_gbs": 1600.0,
                "copy_bandwidth_gbs": 3200.0,
                "exposed_seconds": 2e-4,
                "hidden": 0.59,
                "hidden_uncertainty": 0.01,
                "checksum": "0123456789abcdef",
                "verification": "passed",
            }
            | (summary or {})
        )
        file.create_group("machine").attrs["haloapp_version"] = "made up"
        file["machine/ranks"] = table(
            rank=rank,
            host=hosts,
            threads=np.ones(ranks, int),
            gpu_name=["Made-up GPU"] * ranks,
            gpu_uuid=[f"GPU-{number}" for number in rank],
        )
        text = f"Rank {slow} on {hosts[slow]} is slow."
        file["summary/findings"] = table(code=["slow_ranks"], text=[text], rank_count=[1])
        file["summary/finding_ranks"] = table(finding=[0], rank=[slow], host=[hosts[slow]])
        file["summary/checks"] = table(passed=[1], counted=[1], text=["every ghost"])
        write_timings(file, ranks, slow)
        for number, values in enumerate(fields):
            file[f"fields/u{number}"] = values
    return path
