"""Made-up scaling studies with known answers, for machines that no test run can have."""

import math

import h5py
import numpy as np
from numpy.lib.recfunctions import merge_arrays

from halotools.study.folder import Record, Study
from synthetic_output import table, write_run

CONFIG = {
    "variables": 1,
    "boundary": "periodic",
    "alpha": 0.1,
    "initial": "modes",
    "seed": 1,
    "backend": "cuda",
    "schedule": "overlap",
    "loopback": "off",
    "halo_depth": 1,
    "link_latency_us": 0.0,
    "link_bandwidth_gbs": 0.0,
}
# The made-up machine, in seconds. It has four ranks to a host.
LAUNCH, PER_CELL, PER_MESSAGE, PER_BYTE, UNHIDDEN = 5e-6, 1 / 160e9, 4e-6, 1 / 100e9, 0.5
LATENCY, BANDWIDTH = 20e-6, 10e9
START, PER_HOP, NETWORK_HOP, VECTORS = 3e-6, 2e-6, 15e-6, 0.75  # of reductions
CG = {"equation": "poisson", "solver": "cg", "tolerance": 1e-10, "steps": 1000}
PIPELINED = CG | {"solver": "pipelined"}


def cubic_split(ranks):
    doublings = round(math.log2(ranks))
    return tuple(2 ** ((doublings + axis) // 3) for axis in range(3))


def figures(box, parts, config):
    """The summary of star7 in double precision, periodic, with fuse=1."""
    faces = [math.prod(box) // side for side, count in zip(box, parts, strict=True) if count > 1]
    sent, ranks = 16 * sum(faces), math.prod(parts)
    compute = LAUNCH + PER_CELL * math.prod(box)
    handling = 2 * len(faces) * PER_MESSAGE + sent * PER_BYTE
    wire = (LATENCY + sent / BANDWIDTH) * (ranks > 4) + 1e-6 * config["link_latency_us"]
    step, solved = max(compute + UNHIDDEN * handling, handling + wire), {}
    if solver := config.get("solver"):
        hop = PER_HOP + NETWORK_HOP * (ranks > 4) + 1e-6 * config["link_latency_us"]
        one = (START + math.log2(ranks) * hop) * (ranks > 1)
        sweep = max((1 - VECTORS) * compute + UNHIDDEN * handling, handling + wire)
        step = VECTORS * compute + (sweep + 2 * one if solver == "cg" else max(sweep, one))
        solved = {"reduction_seconds": 2 * one if solver == "cg" else one}
        solved |= {"converged": 1, "residual": 9e-11}
    return solved | {
        "seconds_per_step": step,
        "gcells_per_s": ranks * math.prod(box) / step / 1e9,
        "compute_seconds": compute,
        "exchange_seconds": handling + wire,
        "exposed_seconds": step - compute,
        "message_bytes": sent,
        "hosts": math.ceil(ranks / 4),
        "gpus": ranks,
        "ranks_per_gpu": 1,
        "emulated": int(config["link_latency_us"] > 0),
    }


def link_table(parts, hosts, slow_link_host):
    """All 26 neighbours, as the largest real files have."""
    rank, direction = np.indices((len(hosts), 27)).reshape(2, -1)
    rank, direction = rank[direction != 13], direction[direction != 13]
    steps = np.array(np.unravel_index(direction, (3, 3, 3))) - 1
    at = np.array(np.unravel_index(rank, parts))
    source = np.ravel_multi_index(tuple(at - steps), parts, mode="wrap")
    size = 1 << (20 - 6 * (np.abs(steps).sum(axis=0) - 1))
    remote = hosts[source] != hosts[rank]
    seconds = np.where(remote, LATENCY + size / BANDWIDTH, PER_MESSAGE + size * PER_BYTE)
    seconds *= np.where(remote & (hosts[source] == slow_link_host), 4, 1)
    seconds *= np.random.default_rng(2).uniform(0.9, 1.1, len(rank))
    return table(
        source=source,
        destination=rank,
        direction=direction,
        bytes=size,
        seconds=seconds,
        path=np.full(len(rank), "staged"),
    )


def write_point(path, ranks, *, grid=None, per_rank=None, delay=1.0, slow_link_host="", **options):
    """`grid` or `per_rank` is a cube's side, `edit` gets the file; the rest is for write_run."""
    edit = options.pop("edit", None)
    parts = cubic_split(ranks)
    box = tuple(per_rank or grid // count for count in parts)
    whole = tuple(side * count for side, count in zip(box, parts, strict=True))
    config = CONFIG | {"grid": whole, "process_grid": parts} | options.pop("config", {})
    summary = figures(box, parts, config)
    summary["seconds_per_step"] *= delay
    summary["exposed_seconds"] = summary["seconds_per_step"] - summary["compute_seconds"]
    summary |= options.pop("summary", {})
    path.parent.mkdir(parents=True, exist_ok=True)
    slow = options.pop("slow", ranks)
    write_run(path, ranks, config=config, summary=summary, slow=min(slow, ranks - 1), **options)
    with h5py.File(path, "a") as file:
        if slow >= ranks:
            forget_slow_rank(file)
        seats, one = file["machine/ranks"][()], np.ones(ranks, int)
        del file["machine/ranks"], file["timings/links"]
        file["machine/ranks"] = table(
            **{name: seats[name] for name in seats.dtype.names},
            local_rank=seats["rank"] % 4,
            local_ranks=min(ranks, 4) * one,
            driver_version=13000 * one,
        )
        file["timings/links"] = link_table(parts, seats["host"], slow_link_host.encode())
        if slow_link_host.encode() in seats["host"].tolist():
            blame_links(file, slow_link_host.encode())
        file.attrs["problem"] = f"grid={whole}\nprecision={file['config'].attrs['precision']}\n"
        for key in sorted({"solver", "speed"} & set(config)):
            file.attrs["problem"] += f"{key}={config[key]}\n"
        add_boxes(file, box)
        file["timings/step"][...] = file["timings/step"][()] * summary["seconds_per_step"] / 1e-3
        if edit:
            edit(file)
        if "solver" in config:
            bulk = file["timings/phases/bulk"][()]
            file["timings/phases/vectors"] = bulk * VECTORS / (1 - VECTORS)
    return path


def blame_links(file, host):
    """Adds the verdict that haloapp would give on the links that leave a host."""
    hosts, links = file["machine/ranks"]["host"], file["timings/links"][()]
    slow = links[(hosts[links["source"]] == host) & (hosts[links["destination"]] != host)]
    report_slow_links(file, slow, np.unique(slow["source"]), 4)


def report_slow_links(file, slow, ranks, ratio):
    """Lists these links, and adds a finding that names these ranks."""
    hosts, row = file["machine/ranks"]["host"], len(file["summary/findings"])
    file["summary/slow_links"] = table(
        source=slow["source"],
        destination=slow["destination"],
        seconds=slow["seconds"],
        usual_seconds=slow["seconds"] / ratio,
    )
    text = b"Check " + hosts[ranks[0]]
    finding = {"code": [b"slow_links"], "text": [text], "rank_count": [len(ranks)]}
    append_rows(file, "summary/findings", finding)
    named = {"finding": [row] * len(ranks), "rank": ranks, "host": hosts[ranks]}
    append_rows(file, "summary/finding_ranks", named)


def describe_hosts(file, settings=(), **columns):
    """Adds what newer files say of the machine. A column is a value, or a function of the host."""
    seats = file.pop("machine/ranks")[()]
    usual = {"cpu_model": "Made-up CPU", "kernel": "6.1", "numa_nodes": "0", "gpu_throttle": ""}
    usual |= {"pcie_generation": 5, "pcie_width": 16, "gpu_clock_mhz": 1980.0}
    hosts = [host.decode() for host in seats["host"]]
    added = table(
        **{
            name: [value(host) if callable(value) else value for host in hosts]
            for name, value in (usual | columns).items()
        }
    )
    file["machine/ranks"] = merge_arrays([seats, added], flatten=True)
    rows = [("OMP_NUM_THREADS", "1", -1), *settings]
    file["machine/settings"] = table(
        **dict(zip(("name", "value", "rank"), zip(*rows, strict=True), strict=True))
    )


def slow_compute(file, ratio, *hosts):
    """Of the named hosts or of all, with no finding."""
    timings, seats = file["timings/ranks"][()], file["machine/ranks"]["host"]
    timings["compute_seconds"][np.isin(seats, [h.encode() for h in hosts] or seats)] *= ratio
    file["timings/ranks"][...] = timings
    summary = file["summary"].attrs
    step = summary["seconds_per_step"] + (ratio - 1) * summary["compute_seconds"]
    file["timings/step"][...] = file["timings/step"][()] * step / summary["seconds_per_step"]
    summary.update(seconds_per_step=step, compute_seconds=ratio * summary["compute_seconds"])


def append_rows(file, name, columns):
    old = file.pop(name)[()]
    file[name] = table(**{key: np.concatenate([old[key], new]) for key, new in columns.items()})


def forget_slow_rank(file):
    timings = file["timings/ranks"][()]
    timings["compute_seconds"][-1] = 8e-4
    file["timings/ranks"][...] = timings
    for name in ("summary/findings", "summary/finding_ranks"):
        file[name] = file.pop(name)[:0]


def add_boxes(file, box):
    """Columns that are triples, which table() cannot make."""
    seats = file["machine/ranks"][()]
    columns = [(name, seats.dtype[name]) for name in seats.dtype.names]
    wide = np.zeros(len(seats), [*columns, ("box_low", int, 3), ("box_high", int, 3)])
    wide[list(seats.dtype.names)] = seats
    wide["box_high"] = box
    del file["machine/ranks"]
    file["machine/ranks"] = wide


def write_study(folder, ranks, *, repeats=1, vary=None, **options):
    """Repeat 2 is 4% slower than repeat 1, and repeat 3 is 2% faster."""
    key, side = (
        ("grid", options["grid"]) if "grid" in options else ("grid_per_rank", options["per_rank"])
    )
    study = Study(folder, {key: str(side)}, vary or {}, list(ranks), repeats, "haloapp", "/")
    study.save()
    for launch in study.launches():
        delay = (1.0, 1.04, 0.98)[launch.repeat - 1]
        own = options | {"config": options.get("config", {}) | launch.varied}
        write_point(launch.file(".h5"), launch.ranks, delay=delay, **own)
        launch.save(Record("ok", "", 0, 1.0, ["haloapp"]))
    return study
