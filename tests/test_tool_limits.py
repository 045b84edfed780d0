"""The few limits that the tools repeat, because neither an output nor --check tells them."""

import re

import pytest

import harness
from halotools import units
from halotools.study import folder, predict


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MOST_HIDDEN_UNCERTAINTY", units.MOST_HIDDEN_UNCERTAINTY),
        ("MAX_FUSE", predict.MAX_FUSE),
        ("MAX_RANKS", folder.MOST_RANKS),
    ],
)
def test_a_repeated_limit_is_haloapps(name, value):
    source = "".join(path.read_text() for path in (harness.ROOT / "src").rglob("*.[ch]"))
    assert re.findall(rf"\b{name} = ([\d.]+)", source) == [str(value)]
