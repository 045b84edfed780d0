"""Made-up outputs of haloapp --links, with one rank on each host."""

import h5py
import numpy as np

MESSAGE_BYTES = 1 << 20


def healthy_times(hosts, seed):
    """About 100 us, with a scatter of 2%."""
    scatter = np.triu(np.random.default_rng(seed).standard_normal((hosts, hosts), np.float32), 1)
    seconds = 1e-4 * (1 + 0.02 * (scatter + scatter.T))
    np.fill_diagonal(seconds, np.nan)
    return seconds


def add_league(file, name, seconds, verdict, pairs):
    timed = seconds[np.isfinite(seconds)]
    rates = 1e-9 * MESSAGE_BYTES / timed if timed.size else [np.nan]
    group = file.create_group(name)
    group["seconds"], group["verdict"] = seconds.astype("f4"), verdict.astype("u1")
    counts = {"pairs": pairs, "pairs_timed": timed.size // 2, "pairs_judged": timed.size // 2}
    for code, key in enumerate(("pairs_unconfirmed", "pairs_slow", "pairs_wrong"), 1):
        counts[key] = int((verdict == code).sum()) // 2
    group.attrs.update(counts, median_gbs=np.median(rates), min_gbs=np.min(rates))
    group.attrs["median_latency_seconds"] = 2e-6


def write_links(path, seconds, verdict=0, blamed=(), order=slice(None)):
    """The hosts' names need escaping. `order` is that of the hosts in the job."""
    hosts = len(seconds)
    columns = [("host", "S16"), ("local_rank", "i4"), ("slow_host", "i1"), ("slow_rank", "i1")]
    ranks = np.array([(f"<n{host}>", 0, host in blamed, 0) for host in range(hosts)], columns)
    verdict = np.broadcast_to(verdict, seconds.shape)
    with h5py.File(path, "w") as file:
        file.attrs.update(format="haloapp-links", format_version=1, message_bytes=MESSAGE_BYTES)
        file.attrs["stopped_by"] = ""
        file.create_group("config").attrs.update(backend="cuda", transport="mpi")
        file.create_group("machine").attrs["created"] = "2027-01-01T00:00:00Z"
        file["ranks"] = ranks[order]
        pairs = hosts * (hosts - 1) // 2
        add_league(file, "between_hosts", seconds[order, order], verdict[order, order], pairs)
        add_league(file, "within_hosts", np.full((hosts, 1), np.nan), np.zeros((hosts, 1)), 0)
        file.create_group("summary").attrs.update(file["between_hosts"].attrs)
    return path
