"""What the files of earlier releases lack, worked out from what they hold.

These rules describe those releases, and never change. A newer haloapp records its own answers.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# What a run did before the key existed.
BEFORE_EQUATIONS = {"equation": "diffusion", "reduce_every": 0}
LATER_KEYS = {"exchange": "direct", "reserve_sms": 0, "read_back": "on", "overwrite": "off"}
LATER_KEYS |= {"shell": "auto", "preconditioner": "none"} | BEFORE_EQUATIONS
RADIUS = {"star7": 1, "star13": 2, "star19": 3, "star25": 4, "box27": 1}


def pattern(config: dict[str, Any]) -> dict[str, Any]:
    """The summary's keys that say what a step sends and reduces."""
    stencil, fuse = config["stencil"], config["fuse"]
    solver, every = config.get("solver", ""), config.get("reduce_every")
    return {
        "stencil_radius": RADIUS.get(stencil) or math.ceil(config["halo_depth"] / fuse),
        "corners": stencil == "box27" or fuse > 1,
        "exchanged_arrays": 2 if config.get("equation") == "wave" and fuse > 1 else 1,
        "reductions_per_step": {"cg": 2, "pipelined": 1}.get(solver, 1 / every if every else 0),
        "reductions_overlap": solver == "pipelined",
        "reductions_on_device": False,
    }


def slowness(cell_seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each rank's compute time per cell over the run's median."""
    return cell_seconds / (float(np.median(cell_seconds)) or np.nan)
