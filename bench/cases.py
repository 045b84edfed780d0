"""What `make bench` measures, and what each figure should reach on an H100."""

from dataclasses import dataclass, replace
from typing import Literal

Figure = Literal["of copy", "GCell/s", "us/step", "us/exchange", "hidden", "ms/solve", "iterations"]


@dataclass(frozen=True)
class Case:
    """One run of haloapp. Unless its words say otherwise: star7, double, periodic, fuse=1."""

    words: str
    figure: Figure
    at_least: float | None = None
    at_most: float | None = None
    ranks: int = 1
    mps: bool = False
    # With this, the limits are multiples of an earlier case's figure.
    relative_to: "Case | None" = None
    # Cells along a rank's edge and the mode, for the textbook program's run of the same problem.
    textbook: tuple[int, str] | None = None
    # A program that calls the library, in place of haloapp. Its words begin: transport, edge.
    caller: str = ""
    # Arguments of scripts/on-hosts, to run over TCP between emulated hosts.
    hosts: str = ""

    @property
    def analysed(self) -> bool:
        return self.figure == "hidden" or "analyze=on" in self.words


def against_serial(ranks: int, words: str) -> Case:
    """The default schedule, which should never lose to the serial one."""
    serial = Case(f"{words} schedule=serial", "us/step", ranks=ranks, mps=ranks > 1)
    return replace(serial, words=words, at_most=1.03, relative_to=serial)


CUBE = "process_grid=2,2,2"
STAGED = "grid=1024 loopback=on transport=staged steps=40"
RESIDENT = "schedule=resident steps=20000"
CORNERS = "stencil=box27 variables=3 transport=mpi analyze=on"
FUSED = "fuse=4 steps=2000"
WAVE = "equation=wave speed=layers"
SEISMIC = f"grid=512 {WAVE} stencil=star25 precision=single"
FIELDS = "grid=256 stencil=star19 variables=8 loopback=on"
FAR = "transport=mpi link_latency_us=400"
HEAT, ARRAYS = "examples/heat", "bench/arrays"
MULTIGRID = "equation=poisson preconditioner=multigrid shift=0 tolerance=1e-8"
SMALL_SOLVE = "equation=poisson transport=ipc"
LESSON = "input/lesson.cfg"

STAR7 = Case("grid=512", "of copy", 0.91)
SERIAL = Case(f"{STAGED} schedule=serial", "us/step")
SLICED_MPI = Case(f"grid=512 {CUBE} transport=mpi", "us/step", ranks=8)

GPU: dict[str, list[Case]] = {
    "kernels": [
        STAR7,
        Case("grid=1024", "of copy", 0.89),
        Case("grid=500,510,530", "of copy", 0.95, relative_to=STAR7),
        Case("grid=512 precision=single", "of copy", 0.85),
        Case("grid=512 stencil=box27", "of copy", 0.80),
        Case("grid=512 stencil=star13", "of copy", 0.80),
        Case("grid=512 stencil=star19", "of copy", 0.85),
        Case("grid=512 stencil=star25", "of copy", 0.80),
        Case("grid=512 stencil=star25 precision=single", "of copy", 0.78),
        Case("grid=512 loopback=on transport=ipc", "of copy"),
    ],
    "fusion": [
        Case("grid=512 fuse=4 steps=200", "GCell/s", 580),
        Case("grid=512 fuse=4 steps=200 precision=single", "GCell/s", 1050),
        Case("grid=1024 fuse=4", "GCell/s", 420),
        Case("grid=512 fuse=3 steps=120 stencil=box27", "GCell/s", 320),
        Case("grid=512 fuse=4 stencil=box27", "GCell/s"),
        Case("grid=512 fuse=2 stencil=star13", "GCell/s"),
        Case("grid=512 fuse=2 stencil=star19", "GCell/s"),
        Case("grid=384,352,2560 fuse=4", "GCell/s"),
        Case(f"grid=1024 {CUBE} transport=ipc fuse=4", "GCell/s", 350, ranks=8, mps=True),
    ],
    "equations": [
        Case(SEISMIC, "GCell/s", 150),
        Case(f"grid=512 {WAVE}", "GCell/s", 85),
        Case("grid=512 equation=wave", "GCell/s"),
        Case("grid=512 steps=100 equation=poisson", "GCell/s", 30),
        Case("grid=512 steps=100 equation=poisson solver=pipelined", "GCell/s"),
    ],
    "reductions": [
        Case(f"grid=128 {CUBE} {SMALL_SOLVE}", "us/step", at_most=125, ranks=8, mps=True),
        Case(f"grid=128 {CUBE} {SMALL_SOLVE} solver=pipelined", "us/step", ranks=8, mps=True),
        Case(f"grid=64 {SMALL_SOLVE}", "us/step", at_most=28),
        Case(f"grid=64 {SMALL_SOLVE} solver=pipelined", "us/step"),
        Case(
            f"grid=128 {CUBE} transport=ipc steps=4000 reduce_every=1",
            "us/step",
            at_most=55,
            ranks=8,
            mps=True,
        ),
    ],
    "multigrid": [
        Case(f"grid=512 {MULTIGRID} boundary=dirichlet", "ms/solve", at_most=150),
        *(
            Case(f"grid={edge} {MULTIGRID} boundary={wall}", "iterations", at_most=12)
            for edge in (32, 512)
            for wall in ("dirichlet", "neumann")
        ),
    ],
    "codes": [
        Case("input/mhd.cfg transport=ipc", "of copy", 0.60, ranks=8, mps=True),
        Case("input/mhd.cfg transport=mpi", "of copy", 0.50, ranks=8, mps=True),
        Case("input/seismic.cfg transport=ipc", "of copy", 0.77, ranks=8, mps=True),
        Case("input/weather.cfg transport=ipc", "of copy", 0.72, ranks=8, mps=True),
        Case(f"{FIELDS} transport=ipc", "of copy", 0.80),
        Case(f"{FIELDS} transport=ipc shell=on", "of copy"),
        Case(f"{FIELDS} {FAR}", "hidden", 0.75),
        Case(f"{SEISMIC} loopback=on {FAR}", "hidden", 0.8),
    ],
    "overlap": [
        SERIAL,
        Case(STAGED, "us/step", at_most=1, relative_to=SERIAL, textbook=(1024, "staged")),
        Case(f"{STAGED} launch_first=bulk priority=high", "hidden", 0.9),
        Case(f"{STAGED} launch_first=bulk priority=equal", "hidden", at_most=0.15),
        Case(f"{STAGED} launch_first=bulk priority=high fuse=4", "hidden"),
        Case(f"{LESSON} priority=high", "hidden", 0.85),
        Case(f"{LESSON} priority=equal", "hidden", at_most=0.2),
    ],
    "schedules": [
        against_serial(ranks, words)
        for ranks, words in (
            (1, "grid=48 stencil=box27 equation=wave loopback=on transport=ipc steps=8000"),
            (1, "grid=80 stencil=star13 precision=single loopback=on transport=ipc steps=8000"),
            (1, "grid=200 stencil=star19 loopback=on transport=ipc steps=1000"),
            (2, "grid=400 stencil=box27 transport=mpi"),
            (3, "grid=96 precision=single transport=mpi steps=4000"),
            (4, "grid=320 stencil=star25 transport=ipc"),
            (5, "grid=300 stencil=star25 equation=wave precision=single transport=staged"),
            (6, "grid=64 equation=wave precision=single transport=ipc steps=8000"),
            (7, "grid=256 stencil=star13 variables=4 transport=mpi"),
            (8, "grid=192 transport=ipc steps=1000"),
        )
    ],
    "exchange": [
        Case(
            f"grid=1024 {CUBE} transport=mpi",
            "of copy",
            0.85,
            ranks=8,
            mps=True,
            textbook=(512, "device"),
        ),
        Case(f"grid=1024 {CUBE} transport=ipc", "of copy", 0.88, ranks=8, mps=True),
        Case(
            f"grid=512 {CUBE} transport=ipc steps=400",
            "of copy",
            0.88,
            ranks=8,
            mps=True,
            textbook=(256, "peer"),
        ),
        Case(
            f"grid=128 {CUBE} transport=ipc steps=4000",
            "us/step",
            at_most=50,
            ranks=8,
            mps=True,
            textbook=(64, "device"),
        ),
        Case(
            "grid=64 loopback=on transport=ipc graph=on steps=8000",
            "us/step",
            at_most=10,
            textbook=(64, "peer"),
        ),
        Case("grid=64 loopback=on transport=nccl steps=8000", "us/step"),
        SLICED_MPI,
        Case(
            f"grid=512 {CUBE} transport=ipc", "us/step", at_most=1, ranks=8, relative_to=SLICED_MPI
        ),
    ],
    "small": [
        Case(f"grid=128 {CUBE} {RESIDENT}", "us/step", at_most=8, ranks=8, mps=True),
        Case(f"grid=128 {CUBE} {RESIDENT} stencil=box27", "us/step", ranks=8, mps=True),
        Case(f"grid=64 {RESIDENT}", "us/step", at_most=3.5),
        Case(f"grid=128 {RESIDENT}", "us/step"),
        Case(f"grid=128 {CUBE} {CORNERS}", "us/exchange", at_most=150, ranks=8, mps=True),
        Case(f"grid=128 {CUBE} {CORNERS} exchange=axes", "us/exchange", ranks=8, mps=True),
        Case(f"grid=128 {CUBE} {FUSED} transport=mpi", "us/step", at_most=60, ranks=8, mps=True),
        Case(f"grid=128 {CUBE} {FUSED} transport=ipc", "us/step", at_most=35, ranks=8, mps=True),
        Case("grid=256 steps=1000", "of copy", 0.89),
        Case(f"grid=256 {CUBE} transport=ipc steps=1000", "of copy", 0.70, ranks=8, mps=True),
        Case(
            f"grid=128 {CUBE} equation=wave transport=ipc steps=4000",
            "us/step",
            at_most=42,
            ranks=8,
            mps=True,
        ),
        Case("grid=64 loopback=on transport=nvshmem steps=8000", "us/step"),
    ],
    "reserve": [
        Case("grid=512 loopback=on transport=mpi analyze=on", "of copy"),
        Case("grid=512 loopback=on transport=mpi analyze=on reserve_sms=12", "of copy", 0.94),
    ],
    "library": [
        Case("ipc 512", "of copy", 0.78, caller=HEAT),
        Case("mpi 512 {half_compute_us}", "hidden", 0.7, caller=HEAT),
        Case("ipc 128", "us/step", at_most=55, ranks=8, mps=True, caller=HEAT),
        Case("ipc 64", "us/step", at_most=18, caller=HEAT),
    ],
    "arrays": [
        Case(f"ipc {edge} {words}", "us/step", None, limit, ranks, mps=ranks > 1, caller=ARRAYS)
        for ranks, edge, most in ((8, 128, 75), (1, 256, 150))
        for words, limit in (
            ("x", most),
            ("z", most),
            ("interleaved", most),
            ("x accumulate", None),
        )
    ],
    "lesson": [],  # see lesson.py
}

SLOW_LINK = "transport=mpi link_latency_us={half_compute_us}"
CPU_STAR7 = Case("grid=384 steps=48", "of copy", 0.75)
CPU_RATE = Case(CPU_STAR7.words, "GCell/s")

CPU: dict[str, list[Case]] = {
    "cpu": [
        CPU_STAR7,
        CPU_RATE,
        # The target is for the best of these.
        Case(f"{CPU_STAR7.words} fuse=2", "GCell/s", 1.3, relative_to=CPU_RATE),
        Case(f"{CPU_STAR7.words} fuse=3", "GCell/s", 1.3, relative_to=CPU_RATE),
        Case(f"{CPU_STAR7.words} fuse=4", "GCell/s", 1.3, relative_to=CPU_RATE),
    ],
    "cpu-equations": [
        Case(f"grid=256 steps=48 {WAVE} stencil=star25 precision=single", "of copy"),
        Case(f"grid=256 steps=48 {WAVE}", "of copy"),
        Case("grid=256 steps=48 equation=poisson", "of copy"),
        Case("grid=256 steps=48 equation=poisson solver=pipelined", "of copy"),
    ],
    "cpu-overlap": [
        Case(f"grid=384 steps=60 {SLOW_LINK}", "hidden", 0.8, ranks=2),
        Case(f"grid=128 work=20 steps=60 {SLOW_LINK}", "hidden", 0.8, ranks=2),
    ],
}

TWO_HOSTS = "process_grid=1,1,2 transport=mpi steps=40 work={twice_exchange}"
SOLVE = "grid=32 equation=poisson steps=60 transport=mpi"
DELAYED_CG = Case(SOLVE, "us/step", ranks=4, hosts="4 delay=5")

NETWORK: dict[str, list[Case]] = {
    "network": [
        Case("grid=32 steps=150 transport=mpi", "us/step", ranks=4, hosts="4"),
        Case("grid=32 steps=150 transport=mpi", "us/step", None, 16000, 4, hosts="4 delay=5"),
        # Messages that MPI sends at once, and ones that it holds until the receiver has answered.
        Case(f"grid=32,32,512 {TWO_HOSTS}", "hidden", 0.8, ranks=2, hosts="2 delay=5"),
        Case(f"grid=96,96,32 {TWO_HOSTS}", "hidden", 0.8, ranks=2, hosts="2 delay=5"),
        Case(f"grid=128,128,32 {TWO_HOSTS}", "hidden", 0.8, ranks=2, hosts="2 rate=100mbit"),
    ],
    "network-solvers": [
        DELAYED_CG,
        Case(
            f"{SOLVE} solver=pipelined",
            "us/step",
            at_most=0.7,
            ranks=4,
            hosts=DELAYED_CG.hosts,
            relative_to=DELAYED_CG,
        ),
    ],
}
