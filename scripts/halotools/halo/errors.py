"""One exception for each status of halo.h."""


class HaloError(RuntimeError):
    """MPI, CUDA or the system failed, or a neighbour fell silent. Also the base of the others."""


class BadArgumentError(HaloError, ValueError):
    """The call was refused, and the handle is as it was."""


class UnavailableError(HaloError):
    """The call could not get memory, and the handle is as it was."""


class WrongGhostsError(HaloError):
    """From check()."""

    count = 0  # over all ranks
