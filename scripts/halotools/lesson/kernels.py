"""What the launchers of lesson.h read and write. Each `on_WHAT` answers stand_in/kernels.c."""

import functools
import operator
from dataclasses import dataclass

from halotools.lesson.findings import BadCallError
from halotools.lesson.gpu import Gpu
from halotools.lesson.record import Memory, Step
from halotools.lesson.trials import CELL_BYTES, DEFAULT_WORK, Trial
from halotools.ordering import WORD, mask_of

KEEP_THE_BOX = "halolesson passes its own sizes. Keep task.c's box_from_arguments and grid."
Words = tuple[int, int]  # the size of an argument, and a mask of the words that a kernel uses


@functools.cache
def _launchers(trial: Trial) -> dict[str, tuple[str, Words, Words]]:
    """Each launcher's phase, what it reads and what it writes."""
    edge, field = trial.edge, trial.field_bytes
    strides = [CELL_BYTES * (edge + 2) ** axis for axis in range(3)]
    owned = mask_of(sum(strides), edge * CELL_BYTES, (edge, strides[1], edge, strides[2]))
    moved = (owned << stride // WORD | owned >> stride // WORD for stride in strides)
    stencil = functools.reduce(operator.or_, moved)
    faces, nothing = (trial.faces_bytes, mask_of(0, trial.faces_bytes)), (0, 0)
    return {
        "launch_fill": ("other", nothing, (field, mask_of(0, field))),
        "launch_bulk": ("bulk", (field, stencil), (field, owned)),
        "launch_pack": ("boundary", (field, stencil), faces),
        "launch_unpack": ("unpack", faces, (field, stencil ^ owned)),
        "largest_error": ("other", (field, owned), nothing),
    }


@dataclass(frozen=True)
class Answer:
    """What largest_error saw. The History of stand_in/kernels.c explains it."""

    site: int
    right: bool
    steps: int
    wrong_faces: int
    wrong_step: int


class Kernels:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu, self.record, self.trial = gpu, gpu.record, gpu.record.trial
        self.answer: Answer | None = None  # the latest

    def step_without(self, part: str, field: int) -> Step:
        """A bulk kernel and a pack that read the same field make a step, whichever comes first."""
        steps = self.record.steps
        if not steps or steps[-1].field_read != field or getattr(steps[-1], part) is not None:
            steps.append(Step(field))
        return steps[-1]

    def check_argument(self, address: int, size: int) -> None:
        self.record.check_for_gpu(address, size)
        allocation = self.record.allocation_at(address)
        if self.record.memory_at(address) == Memory.PAGEABLE:
            raise BadCallError(
                "is given host memory that the GPU cannot reach", "Pass the device's buffer."
            )
        if address % CELL_BYTES:
            raise BadCallError("is given a pointer that is not aligned for a double")
        if allocation and allocation.memory == Memory.DEVICE:
            self.gpu.require_here("the buffer", allocation)

    def on_launch(
        self, handle: int, source: int, to: int, edge: int, work: int, ranks: int
    ) -> None:
        record = self.record
        if (edge, work, ranks) != (self.trial.edge, DEFAULT_WORK, self.trial.ranks):
            raise BadCallError("is given a box other than the one asked for", KEEP_THE_BOX)
        phase, reads, writes = _launchers(self.trial)[record.call]
        if source < to + writes[0] and to < source + reads[0]:
            raise BadCallError("writes into the buffer that it reads")
        uses = [(source, False, *reads), (to, True, *writes)]
        uses = [use for use in uses if use[2]]
        over_the_bus = 0
        for address, _, size, _ in uses:
            self.check_argument(address, size)
            over_the_bus += size if record.memory_at(address) == Memory.PINNED else 0
        part = {"bulk": "bulk", "boundary": "pack"}.get(phase)
        step = self.step_without(part, source) if part else None
        node = self.gpu.queue(self.gpu.stream(handle), phase=phase, size=over_the_bus)
        if part:
            setattr(step, part, node)
        for address, is_write, size, words in uses:
            record.use(address, size, is_write, node, words)

    def on_answer(self, asked: int, right: int, steps: int, faces: int, step: int) -> None:
        self.gpu.wait([self.gpu.default.last])
        if asked == self.trial.steps:
            self.answer = Answer(self.record.site, bool(right), steps, faces, step)
