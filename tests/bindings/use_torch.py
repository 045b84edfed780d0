"""Uses halotools.halo with PyTorch's tensors, on the device that is named."""

import contextlib
import sys

import pytest
import torch
from mpi4py import MPI

from bindings.expected import UNWRITTEN, field, padded
from halotools.halo import BadArgumentError, Halo

GRID, DEVICE = (3, 4, 5), sys.argv[1]
ON_GPU = DEVICE == "cuda"


def create(comm=MPI.COMM_WORLD, grid=GRID, **options):
    return Halo(comm, grid, 1, memory="device" if ON_GPU else "host", **options)


def filled(halo, dtype, sign=1):
    tensor = torch.full(halo.shape[::-1], UNWRITTEN, device=DEVICE).to(dtype).permute(2, 1, 0)
    tensor[halo.inner] = torch.tensor(sign * field(GRID)[halo.owned]).to(tensor)
    return tensor


def assert_holds(halo, tensor, boundary="periodic"):
    expected = torch.tensor(padded(field(GRID), halo.owned, 1, boundary, False))
    assert torch.equal(tensor.cpu(), expected.to(tensor.dtype))


def check_types():
    with create(boundary="dirichlet") as halo:
        types = (torch.float64, torch.float16, torch.bfloat16, torch.complex64, torch.int32)
        tensors = [filled(halo, dtype) for dtype in types]
        halo.bind(*tensors).exchange()
        for tensor in tensors:
            assert_holds(halo, tensor, "dirichlet")
        with pytest.raises(BadArgumentError, match="detach"):
            halo.bind(tensors[0].requires_grad_())
        with pytest.raises(BadArgumentError, match="repeat its values"):
            halo.bind(torch.zeros(1, device=DEVICE).expand(halo.shape))


def check_sums_of_bfloats_round_as_pytorch_does():
    every = torch.arange(-(1 << 15), 1 << 15).to(torch.int16).view(torch.bfloat16)
    owned, ghosts = (
        every.repeat(3),
        torch.cat([every[torch.randperm(1 << 16)], -every, every.roll(1)]),
    )
    u = torch.stack([ghosts, owned, ghosts]).to(DEVICE)
    with create(MPI.COMM_SELF, (1,)) as halo:
        halo.bind(u, width=[(1, 0)]).accumulate()
    expected = (owned.float() + ghosts.float()).bfloat16()
    torch.testing.assert_close(u[1].cpu(), expected, rtol=0, atol=0, equal_nan=True)


def dawdle():
    """Work on any other stream would now overtake this one's."""
    if ON_GPU:
        torch.cuda._sleep(100_000_000)


def check_its_own_stream():
    def kernel(cells):
        dawdle()
        new[cells] = old[cells]

    own = torch.cuda.stream(torch.cuda.Stream()) if ON_GPU else contextlib.nullcontext()
    with own, create(split=True) as halo:
        old, new = filled(halo, torch.float32, -1), filled(halo, torch.float32, 0)
        bound = halo.bind(old)
        dawdle()
        old[halo.inner] *= -1
        bound.exchange()
        assert_holds(halo, old)
        bound.rebind(new)
        bound.step(kernel)
        assert_holds(halo, new)


check_types()
check_sums_of_bfloats_round_as_pytorch_does()
check_its_own_stream()
if MPI.COMM_WORLD.rank == 0:
    print("passed")
