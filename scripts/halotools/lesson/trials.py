"""The runs that a program must get through."""

from dataclasses import dataclass

from halotools.units import plural

CELL_BYTES = 8
# box_from_arguments' own, in lesson.h.
DEFAULT_EDGE, DEFAULT_STEPS, DEFAULT_WORK = 384, 100, 8

# No compiler does both in one build: find the end of every variable, or follow every access.
BOUNDS, ACCESSES = "address", "thread"


@dataclass(frozen=True)
class Trial:
    ranks: int
    gpus: int  # that each rank sees
    edge: int
    steps: int
    sanitizer: str
    lucky: bool = False  # whatever can end has ended when the program asks, in the order posted
    hosts: int = 1

    @property
    def ranks_per_host(self) -> int:
        return self.ranks // self.hosts

    @property
    def field_bytes(self) -> int:
        return (self.edge + 2) ** 3 * CELL_BYTES

    @property
    def faces_bytes(self) -> int:
        return 6 * self.edge**2 * CELL_BYTES

    def describe(self) -> str:
        luck = ", where queries succeed at once" * self.lucky
        seats = f"{plural(self.ranks_per_host, 'rank')} and {plural(self.gpus, 'GPU')}"
        seats += f" a host, across {self.hosts} hosts" * (self.hosts > 1)
        return f"{self.steps} steps of {self.edge}^3 cells on {seats}{luck}"


# In a 3 x 2 x 1 grid, a rank's two neighbours along an axis differ, are one rank, or are itself.
FIRST = Trial(ranks=6, gpus=4, edge=8, steps=6, sanitizer=BOUNDS)
# On one rank, as the simulated clock's durations were recorded.
TIMED = Trial(ranks=1, gpus=1, edge=8, steps=13, sanitizer=ACCESSES)
# These take longer, so they run only until one finds a fault.
FURTHER = (
    Trial(ranks=8, gpus=8, edge=16, steps=4, sanitizer=BOUNDS, lucky=True),
    Trial(ranks=4, gpus=2, edge=11, steps=11, sanitizer=ACCESSES, lucky=True),
    Trial(ranks=2, gpus=1, edge=DEFAULT_EDGE, steps=4, sanitizer=BOUNDS),
    Trial(ranks=1, gpus=4, edge=7, steps=DEFAULT_STEPS + 1, sanitizer=ACCESSES),
    # Only in 3 x 3 x 3 do all six neighbours differ.
    Trial(ranks=27, gpus=3, edge=8, steps=5, sanitizer=ACCESSES, hosts=3),
    Trial(ranks=1, gpus=1, edge=7, steps=260, sanitizer=BOUNDS),  # more than a byte can count
)
