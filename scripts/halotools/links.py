"""An output of haloapp --links, as docs/links.md describes it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halotools.hdf5 import LINKS_FORMAT, ResultFile
from halotools.kinds import amount, below, count, optional, text, whole
from halotools.units import format_bytes, plural

SUSPECT, SLOW, WRONG = 1, 2, 3  # a pair's verdict
BETWEEN, WITHIN = "between_hosts", "within_hosts"
TOTALS = {
    **dict.fromkeys(("pairs", "pairs_timed", "pairs_judged", "pairs_slow"), whole),
    **dict.fromkeys(("pairs_unconfirmed", "pairs_wrong"), whole),
    **dict.fromkeys(("median_gbs", "min_gbs", "median_latency_seconds"), optional(amount)),
}

Reals = NDArray[np.float32]


@dataclass(frozen=True)
class Matrix:
    """Each pair is there twice. Between hosts, rows and columns are the hosts. Within them, a row
    is a rank, and a column is a place on that rank's host."""

    group: str
    hosts: list[str]  # of each row
    places: NDArray[np.int64]  # each row's own column
    seconds: Reals  # NaN where a pair was not timed
    verdict: NDArray[np.uint8]
    blamed: NDArray[np.bool_]  # by row

    @property
    def title(self) -> str:
        return self.group.replace("_", " ").capitalize()

    @property
    def once(self) -> NDArray[np.bool_]:
        """Picks one of each pair's two entries."""
        return np.arange(self.seconds.shape[1]) > self.places[:, np.newaxis]

    def member(self, row: int) -> str:
        place = f"local rank {self.places[row]} of " * (self.group == WITHIN)
        return f"{place}{self.hosts[row]}"

    def pair(self, row: int, column: int) -> str:
        if self.group == BETWEEN:
            return f"{self.hosts[row]} and {self.hosts[column]}"
        return f"local ranks {self.places[row]} and {column} of {self.hosts[row]}"

    def touching(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The pairs with an end among those rows."""
        if self.group == BETWEEN:
            return rows[:, np.newaxis] | rows
        host = np.unique(self.hosts, return_inverse=True)[1]
        on_host = np.zeros((host.max() + 1, self.seconds.shape[1]), bool)
        on_host[host[rows], self.places[rows]] = True
        return np.asarray(rows[:, np.newaxis] | on_host[host])


def is_links(path: Path) -> bool:
    with ResultFile(path) as file:
        return file.format == LINKS_FORMAT


class Links(ResultFile):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path, LINKS_FORMAT)
        root = self.attributes("/", message_bytes=count, stopped_by=text)
        self.message_bytes, self.stopped_by = int(root["message_bytes"]), str(root["stopped_by"])
        self.config = self.attributes("/config", backend=text, transport=text)
        self.created = str(self.attributes("/machine", created=text)["created"])
        self.totals: dict[str, dict[str, Any]] = {
            group: self.attributes(f"/{group}", **TOTALS) for group in ("summary", BETWEEN, WITHIN)
        }
        kinds = dict.fromkeys(("local_rank", "slow_host", "slow_rank"), whole)
        self.ranks = self.table("/ranks", host=text, **kinds)

    @property
    def setting(self) -> str:
        """What two files must share for their times to be compared."""
        keys = ("backend", "transport", "link_latency_us", "link_bandwidth_gbs")
        words = " ".join(f"{key}={self.config[key]}" for key in keys if self.config.get(key))
        return f"messages of {format_bytes(self.message_bytes)}, {words}"

    def coverage(self, group: str) -> str:
        totals, whose = self.totals[group], "hosts" if group == BETWEEN else "ranks on a host"
        return f"{totals['pairs_timed']:,} of {plural(totals['pairs'], 'pair')} of {whose}"

    def gbs(self, seconds: Any) -> Any:
        return 1e-9 * self.message_bytes / seconds

    def _matrix(self, group: str) -> Matrix:
        local = self.ranks["local_rank"].astype(np.int64)
        rows = local == 0 if group == BETWEEN else local >= 0
        places = np.arange(rows.sum()) if group == BETWEEN else local
        seconds, verdict = self.array(f"/{group}/seconds"), self.array(f"/{group}/verdict")
        fits = seconds.shape == verdict.shape == (len(places), places.max(initial=0) + 1)
        valid = fits and amount(seconds.ravel()) and below(WRONG + 1)(verdict.ravel())
        self.require(valid and not (seconds == 0).any(), f"/{group} is no matrix of times")
        blamed = self.ranks["slow_host" if group == BETWEEN else "slow_rank"][rows] > 0
        return Matrix(group, list(self.ranks["host"][rows]), places, seconds, verdict, blamed)

    @cached_property
    def matrices(self) -> list[Matrix]:
        """Those that have a pair."""
        return [self._matrix(group) for group in (BETWEEN, WITHIN) if self.totals[group]["pairs"]]
