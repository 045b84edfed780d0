"""Times `halostudy compare` on two made-up studies of up to 4,096 ranks, with 26 links a rank."""

import importlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "scripts"), str(ROOT / "tests")]
made_up = importlib.import_module("synthetic_study")

STUDY = {"ranks": [2**n for n in range(13)], "repeats": 3, "per_rank": 512}
LIMIT_SECONDS, REGRESSION = 20, 4


def upgraded(file: Any) -> None:
    made_up.describe_hosts(file, [("UCX_TLS", "rc,cuda", -1)], kernel="6.6")
    if file["summary"].attrs["ranks"] >= 512:
        made_up.slow_compute(file, 1.5, "node77")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        made_up.write_study(old, edit=made_up.describe_hosts, **STUDY)
        made_up.write_study(new, edit=upgraded, **STUDY)
        start = time.monotonic()
        command = [sys.executable, str(ROOT / "scripts/halostudy"), "compare", str(old), str(new)]
        status = subprocess.run(command, check=False).returncode
        seconds = time.monotonic() - start
    print(f"Compared in {seconds:.1f} s; the limit is {LIMIT_SECONDS} s.")
    return int(status != REGRESSION or seconds > LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
