"""The group `energy`: haloapp's joules against nvidia-smi's power, and what NVML costs a step."""

import json
import os
import subprocess
import tempfile
import time
from datetime import datetime
from statistics import mean
from typing import Any

# Each loop takes about 3.5 s on an H100.
CASES = ("grid=512 fuse=1 steps=4800", "grid=512 fuse=4 steps=15200")
COMMON = "backend=cuda initial=random analyze=off verify=off output=none --json --quiet"
ENERGY_PERCENT, RATE_PERCENT = 10, 0.5

Summary = dict[str, Any]


def nvidia_smi(gpu: str, fields: str) -> list[str]:
    return ["nvidia-smi", "-i", gpu, f"--query-gpu={fields}", "--format=csv,noheader,nounits"]


def run(command: list[str], gpu: str, nvml: str) -> tuple[Summary, float]:
    """Also gives the time of the summary's first byte, which follows the loop by a checksum."""
    env = os.environ | {"CUDA_VISIBLE_DEVICES": gpu, "HALOAPP_NVML": nvml}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout
        first, ended = job.stdout.read(1), time.time()
        text = first + job.stdout.read()
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, command)
    return json.loads(text), ended


def run_sampled(command: list[str], gpu: str) -> tuple[Summary, float]:
    """Also gives nvidia-smi's mean power over the timed loop."""
    # Plain power.draw is the mean of the last second, and so would lag behind the loop.
    sampling = [*nvidia_smi(gpu, "timestamp,power.draw.instant"), "--loop-ms=50"]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(["stdbuf", "-oL", *sampling], stdout=log) as sampler:
            try:
                summary, ended = run(command, gpu, "on")
            finally:
                sampler.terminate()
        log.seek(0)
        samples = [line.split(",") for line in log if line.count(",") == 1 and line[-1] == "\n"]
    began = ended - summary["seconds_per_step"] * summary["step"]
    watts = [
        float(power)
        for stamp, power in samples
        if began <= datetime.strptime(stamp, "%Y/%m/%d %H:%M:%S.%f").timestamp() <= ended
    ]
    if not watts:
        raise ValueError("nvidia-smi gave no power during the loop")
    return summary, mean(watts)


def difference(value: float, reference: float, most_percent: float) -> str:
    percent = 100 * (value / reference - 1)
    return f"{percent:+.2f}%" + ("" if abs(percent) <= most_percent else " MISSED")


def row(command: list[str], gpu: str) -> list[str]:
    summary, watts = run_sampled(command, gpu)
    if summary["joules_per_step"] is None:
        raise ValueError("no joules_per_step: NVML has no counter here, or the loop was too short")
    counted = summary["joules_per_step"] / summary["seconds_per_step"] / summary["gcells_per_s"]
    sampled = watts / summary["gcells_per_s"]
    # In this order, the drift of a GPU that is warming up cancels.
    rates: dict[str, list[float]] = {"on": [], "off": []}
    for nvml in ("off", "on", "on", "off"):
        rates[nvml].append(run(command, gpu, nvml)[0]["gcells_per_s"])
    return [
        f"{counted:.3f}",
        f"{sampled:.3f} ({watts:.0f} W)",
        difference(counted, sampled, ENERGY_PERCENT),
        *(", ".join(f"{rate:.2f}" for rate in rates[nvml]) for nvml in ("on", "off")),
        difference(mean(rates["on"]), mean(rates["off"]), RATE_PERCENT),
        ", ".join(finding["code"] for finding in summary["findings"]),
    ]


def run_group(haloapp: list[str]) -> bool:
    print("\n### energy\n")
    print(
        f"| settings | nJ a cell update | by nvidia-smi | within {ENERGY_PERCENT}% "
        f"| GCell/s with NVML | without | within {RATE_PERCENT}% | notes |"
    )
    print("|---|---|---|---|---|---|---|---|")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    right = True
    for words in CASES:
        try:
            gpu = subprocess.check_output(nvidia_smi(visible, "uuid"), text=True).strip()
            cells = row([*haloapp, *words.split(), *COMMON.split()], gpu)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            right, cells = False, ["FAILED", *[""] * 5, str(error)]
        print(f"| `{words}` | {' | '.join(cells)} |", flush=True)
    return right
