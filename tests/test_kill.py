"""kill -9 at random moments. HALOAPP_KILLS sets how many; `make test-kills` runs a hundred."""

import contextlib
import os
import random
import signal
import time

import harness
import reference
from output_files import ENDLESS, PROBLEM, temporaries, wait_for

KILLS = int(os.environ.get("HALOAPP_KILLS", "3"))
EVERY = 5  # so often that most of a run is spent writing
GRID = {"grid": (40, 36, 32)}


def wait_for_the_end(job, pids):
    result = job.wait(status=None)
    deadline = time.monotonic() + 10
    while set(pids) & {pid for pid, *_ in harness.live_processes()}:
        assert time.monotonic() < deadline, f"a rank outlived its job\n{result}"
        time.sleep(0.01)
    return result


def kill_one_rank(runner, ranks, chance):
    """Returns the killed job's result, once none of its ranks is left."""
    with runner.start(
        ranks=ranks, snapshot_every=EVERY, env=harness.QUICK_EXIT, **ENDLESS | GRID
    ) as job:
        # From the trial write before the first step, or from the first snapshot.
        pattern = chance.choice(["haloapp*", "*.h5", "*.h5"])
        wait_for(lambda: any(runner.folder.glob(pattern)), job, pause=0.001)
        pids = job.rank_pids()
        time.sleep(chance.uniform(0, 0.15))
        os.kill(chance.choice(pids), signal.SIGKILL)
        result = wait_for_the_end(job, pids)
    assert result.status != 0
    return result


def furthest_whole_step(killed):
    steps = [0]
    for path in killed.folder.glob("*.h5"):
        with killed.open(path.name) as file:
            assert reference.checksum(killed.fields(path.name)) == file.attrs["field_checksum"]
            steps.append(int(file.attrs["step"]))
    with contextlib.suppress(FileNotFoundError):
        assert (killed.folder / "haloapp.xmf").read_text().endswith("</Xdmf>\n")
    return max(steps)


def test_kills_lose_nothing(haloapp):
    chance, unbroken, mid_write = random.Random(1), {}, 0
    for number in range(KILLS):
        runner = harness.Runner(haloapp.folder / str(number))
        runner.folder.mkdir()
        before, after = chance.sample(range(1, 5), 2)
        reached = furthest_whole_step(kill_one_rank(runner, before, chance))
        mid_write += bool(temporaries(runner.folder))

        steps = (reached // 200 + 1) * 200
        if steps not in unbroken:
            unbroken[steps] = haloapp(ranks=1, steps=steps, **PROBLEM | GRID).checksum
        resumed = runner(ranks=after, steps=steps, restart="auto", **PROBLEM | GRID)
        assert (resumed.json["first_step"], resumed.checksum) == (reached, unbroken[steps])
        assert "damaged" not in resumed.stderr
        assert temporaries(runner.folder) == []
        for path in runner.folder.iterdir():
            path.unlink()
    print(f"\n{KILLS} kills, {mid_write} during a write: all ended on the unbroken checksum")


def test_sigterm_to_the_launcher_loses_nothing(haloapp):
    """Whether or not this launcher leaves the ranks the time to write the output."""
    with haloapp.start(ranks=2, snapshot_every=2000, **ENDLESS) as job:
        wait_for(lambda: any(haloapp.folder.glob("*.h5")), job)
        pids = job.rank_pids()
        job.process.terminate()
        steps = furthest_whole_step(wait_for_the_end(job, pids)) + 2
    resumed = haloapp(ranks=3, steps=steps, restart="auto", **PROBLEM)
    assert resumed.json["first_step"] == steps - 2 >= 2000
    assert resumed.checksum == haloapp(steps=steps, output="none", **PROBLEM).checksum
