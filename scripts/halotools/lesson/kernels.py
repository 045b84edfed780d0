"""What the launchers of lesson.h read and write. Each `on_WHAT` answers stand_in/kernels.c."""

import functools
import operator
import struct

from halotools.lesson.findings import BadCallError
from halotools.lesson.gpu import Gpu
from halotools.lesson.record import CELL_BYTES, EDGE, FACES_BYTES, STEPS, Memory, Step
from halotools.ordering import mask_of

ROW = (EDGE + 2) * CELL_BYTES
PLANE = (EDGE + 2) * ROW
FIELD_BYTES = (EDGE + 2) * PLANE
STRIDES = (CELL_BYTES, ROW, PLANE)


def _owned_moved_by(shift: int) -> int:
    return mask_of(sum(STRIDES) + shift, EDGE * CELL_BYTES, (EDGE, ROW, EDGE, PLANE))


OWNED = _owned_moved_by(0)
STENCIL = functools.reduce(
    operator.or_, (_owned_moved_by(s) | _owned_moved_by(-s) for s in STRIDES)
)
# The size of an argument, and the words of it that a kernel uses.
FACES = FACES_BYTES, mask_of(0, FACES_BYTES)
NOTHING = 0, 0
# Each launcher's phase, what it reads and what it writes.
LAUNCHERS = {
    "launch_fill": ("other", NOTHING, (FIELD_BYTES, mask_of(0, FIELD_BYTES))),
    "launch_bulk": ("bulk", (FIELD_BYTES, STENCIL), (FIELD_BYTES, OWNED)),
    "launch_pack": ("boundary", (FIELD_BYTES, STENCIL), FACES),
    "launch_unpack": ("unpack", FACES, (FIELD_BYTES, STENCIL & ~OWNED)),
    "largest_error": ("other", (FIELD_BYTES, OWNED), NOTHING),
}
KEEP_THE_BOX = "halolesson passes its own small sizes. Keep task.c's box_from_arguments and grid."


class Kernels:
    def __init__(self, gpu: Gpu, ranks: int) -> None:
        self.gpu, self.record, self.ranks = gpu, gpu.record, ranks
        self.errors: list[tuple[float, bool, int]] = []  # each check's error, verdict and site

    def step_without(self, part: str, field: int) -> Step:
        """A bulk kernel and a pack that read the same field make a step, whichever comes first."""
        steps = self.record.steps
        if not steps or steps[-1].field_read != field or getattr(steps[-1], part) is not None:
            steps.append(Step(field))
        return steps[-1]

    def on_launch(self, handle: int, source: int, to: int, edge: int, ranks: int) -> None:
        record = self.record
        if (edge, ranks) != (EDGE, self.ranks):
            raise BadCallError("is given a box other than the one asked for", KEEP_THE_BOX)
        phase, reads, writes = LAUNCHERS[record.call]
        uses = [(source, False, *reads), (to, True, *writes)]
        uses = [use for use in uses if use[2]]
        over_the_bus = 0
        for address, _, size, _ in uses:
            record.check(address, size)
            if record.memory_at(address) == Memory.PAGEABLE:
                raise BadCallError(
                    "is given host memory that the GPU cannot reach", "Pass the device's buffer."
                )
            over_the_bus += size if record.memory_at(address) == Memory.PINNED else 0
        part = {"bulk": "bulk", "boundary": "pack"}.get(phase)
        step = self.step_without(part, source) if part else None
        node = self.gpu.queue(self.gpu.stream(handle), phase=phase, size=over_the_bus)
        if part:
            setattr(step, part, node)
        for address, is_write, size, words in uses:
            accesses = record.use(address, size, is_write, node)
            if record.allocation_at(address):
                (access,) = accesses
                access.mask = words * (access.mask & -access.mask)  # moved to the first word

    def on_answer(self, steps: int, right: int, *, data: bytes) -> None:
        self.gpu.wait([self.gpu.default.last])
        if steps == STEPS:
            self.errors.append((struct.unpack("d", data)[0], bool(right), self.record.site))
