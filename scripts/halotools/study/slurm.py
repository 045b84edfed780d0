"""halostudy slurm: writes a study as sbatch jobs, and submits them.

Each job calls `halostudy run` on its own share, so time-outs, records and resuming work as
they do without Slurm.
"""

import itertools
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from halotools.errors import STATUS_FAILURE, UserError
from halotools.files import write_file
from halotools.study.arguments import SBATCH_OPTIONS
from halotools.study.check import refuse_other_grid, refused_points
from halotools.study.define import define_study
from halotools.study.folder import Launch, Record, Study
from halotools.study.process import nodes_for

SRUN = "srun --nodes={nodes} --ntasks={ranks} --ntasks-per-node={ranks_per_node} --kill-on-bad-exit"
PACKAGE_PARENT = Path(__file__).resolve().parents[2]
MOST_HOSTS = 100_000


class Allocation:
    """What the command line asks of every job."""

    def __init__(self, args: Namespace) -> None:
        named = {name: getattr(args, name) for name in SBATCH_OPTIONS if name != "nodelist"}
        named["gpus-per-node"] = args.gpus_per_node
        self.options = [f"--{name}={value}" for name, value in named.items() if value is not None]
        self.options += ["--exclusive"] * args.exclusive
        self.options += [f"--{option.lstrip('-')}" for option in args.sbatch]
        self.preamble = [  # shell code, on purpose
            Path(code).read_text(errors="surrogateescape") if os.path.isfile(code) else code
            for code in args.preamble
        ]
        self.cpus_per_rank: int | None = args.cpus_per_rank
        self.together: bool = args.one_allocation  # all points in one job
        # A job takes the first of these: before 23.02, sbatch refuses a longer list.
        self.hosts = expand_hosts(args.nodelist or "")


@dataclass(frozen=True)
class Job:
    script: Path
    text: str
    largest: Launch


def _numbers(spans: str) -> list[tuple[range, int]]:
    """08-10,12 as ranges, each with its width in digits."""
    ends = (span.partition("-") for span in spans.split(","))
    return [(range(int(first), int(last or first) + 1), len(first)) for first, _, last in ends]


def expand_hosts(nodelist: str) -> list[str]:
    """gpu[08-10,12],fat1 as single names."""
    hosts: list[str] = []
    span = r"\d{1,9}(?:-\d{1,9})?"
    for name in re.findall(r"(?:[^,\s\[]|\[[^\]]*\]?)+", nodelist):
        parts = re.split(rf"\[({span}(?:,{span})*)\]", name)
        texts, brackets = parts[::2], list(map(_numbers, parts[1::2]))
        backwards = any(not numbers for spans in brackets for numbers, _ in spans)
        if backwards or not re.fullmatch(r"[\w.-]*", "".join(texts)):
            raise UserError(f"--nodelist: cannot read {name!r}; write it as in gpu[01-04,07],fat1")
        count = math.prod(sum(len(numbers) for numbers, _ in spans) for spans in brackets)
        if len(hosts) + count > MOST_HOSTS:
            raise UserError(f"--nodelist names too many hosts; the limit is {MOST_HOSTS:,}")
        choices = ([f"{n:0{width}d}" for some, width in spans for n in some] for spans in brackets)
        hosts += ("{}".join(texts).format(*chosen) for chosen in itertools.product(*choices))
    return hosts


def directive(option: str) -> str:
    """An #SBATCH line. sbatch has its own quoting, in which a line break cannot be said."""
    if not re.fullmatch(r"--[a-z][a-z-]*(=[^\x00-\x1f\x7f]+)?", option):
        raise UserError(f"{option!r} cannot go on an #SBATCH line: it takes one --name=value")
    name, equals, value = option.partition("=")
    if not re.fullmatch(r"[\w.,:/%@+=\[\]-]*", value, re.ASCII):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"#SBATCH {name}{equals}{value}"


def _script(study: Study, allocation: Allocation, script: Path, share: list[Launch]) -> str:
    ranks, per_node = share[0].ranks, study.ranks_per_node or 1
    nodes = nodes_for(ranks, per_node)
    # In a file name of sbatch, % starts a pattern, and a backslash turns all patterns off.
    log = f"{str(script.with_suffix('')).replace('%', '%%')}-%j.out"
    options = [
        f"--job-name=halostudy-{script.stem}",
        f"--nodes={nodes}",
        f"--ntasks={ranks}",
        f"--ntasks-per-node={min(ranks, per_node)}",
        *([f"--cpus-per-task={allocation.cpus_per_rank}"] if allocation.cpus_per_rank else []),
        *([] if "\\" in log else [f"--output={log}"]),
        *([f"--nodelist={','.join(allocation.hosts[:nodes])}"] if allocation.hosts else []),
        *allocation.options,
    ]
    call = [
        [sys.executable, "-m", "halotools.study", "run", "--no-report"],
        ["--output", str(study.folder)],
        ["--only", *dict.fromkeys(launch.point for launch in share)],
        [f"--launcher={study.launcher}"],
    ]
    lines = [
        "#!/bin/bash -l" if allocation.preamble else "#!/bin/bash",  # -l defines `module`
        *map(directive, options),
        "set -e",
        *allocation.preamble,
        "export SLURM_EXPORT_ENV=ALL  # or sbatch --export=NONE leaves the ranks no environment",
        "# srun 22.05 and 23.02 do not inherit --cpus-per-task. A count implies --exact, so",
        "# without one from sbatch there is none, and the ranks get all the job's CPUs.",
        'if [ -n "${SLURM_CPUS_PER_TASK:-}" ]; then',
        '  export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK"',
        "fi",
        f'export PYTHONPATH={shlex.quote(str(PACKAGE_PARENT))}"${{PYTHONPATH:+:$PYTHONPATH}}"',
        "exec " + " \\\n  ".join(map(shlex.join, call)),
    ]
    return "\n".join(lines) + "\n"


def _plan_jobs(study: Study, allocation: Allocation, launches: list[Launch]) -> list[Job]:
    """The largest first. A point's repeats share a job."""
    shares: dict[Path, list[Launch]] = {}
    for launch in sorted(launches, key=lambda launch: -launch.ranks):
        name = f"ranks{launch.ranks:06d}-{launch.curve_folder.name}"
        script = study.folder / "slurm" / f"{'study' if allocation.together else name}.sbatch"
        shares.setdefault(script, []).append(launch)
    return [
        Job(script, _script(study, allocation, script, share), share[0])
        for script, share in shares.items()
    ]


def _call(*command: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def _queued_as(job: Job) -> str | None:
    """The id under which an earlier call submitted this job, if it still waits or runs."""
    id_file = job.script.with_suffix(".id")
    if not id_file.exists() or not shutil.which("squeue"):
        return None
    job_id = id_file.read_text().strip()
    listed = _call("squeue", "--noheader", "--format=%i", f"--jobs={job_id}").stdout.split()
    return job_id if job_id in listed else None


def _submit(job: Job, after: str | None) -> str:
    dependency = [f"--dependency=afterany:{after}"] if after else []
    result = _call("sbatch", "--parsable", *dependency, str(job.script))
    job_id = re.search(r"(\d+)(;\S*)?\s*$", result.stdout)
    if result.returncode != 0 or not job_id:
        raise UserError(result.stderr.strip() or f"sbatch gave status {result.returncode}")
    write_file(job.script.with_suffix(".id"), job_id[1] + "\n")
    return job_id[1]


def _submit_jobs(study: Study, jobs: list[Job]) -> int:
    """Where a curve's transport is still open, its smaller jobs wait for the largest to choose."""
    status = 0
    chooser: dict[Path, str] = {}
    for job in jobs:
        launch = job.largest
        try:
            queued = _queued_as(job)
            job_id = queued or _submit(job, chooser.get(launch.curve_folder))
        except UserError as error:
            why = " ".join(str(error).splitlines())
            print(f"halostudy: {job.script.name} was not submitted: {why}", file=sys.stderr)
            status = STATUS_FAILURE
            continue
        print(f"{job.script.name}: {'still queued' if queued else 'submitted'} as job {job_id}")
        named = (study.settings | launch.varied).get("transport", "auto").lower() != "auto"
        if not named and launch.transport() is None:
            chooser.setdefault(launch.curve_folder, job_id)
    return status


def _fill_defaults(args: Namespace) -> None:
    """What neither this call nor an earlier one on the same folder has said."""
    earlier = Study.load(args.output)
    if not args.ranks_per_node and args.gpus_per_node:
        gpus = args.gpus_per_node.rpartition(":")[2]
        if not gpus.isdecimal() or int(gpus) == 0:
            raise UserError(f"--gpus-per-node takes N or TYPE:N, not {args.gpus_per_node!r}")
        args.ranks_per_node = int(gpus)
    if earlier and earlier.ranks_per_node:
        return
    if not args.ranks_per_node:
        raise UserError("give --gpus-per-node, or --ranks-per-node for a study on CPUs")
    args.launcher = args.launcher or SRUN


def slurm(args: Namespace) -> int:
    if args.submit and not shutil.which("sbatch"):
        raise UserError("cannot find sbatch; without --submit, the jobs are only written")
    _fill_defaults(args)
    allocation = Allocation(args)
    study, config_file = define_study(args, allocation.options)
    refused = {}
    if not args.no_check:
        refuse_other_grid(study)
        refused = refused_points(study, config_file, every_point=True)
    pending = [launch for launch in study.launches() if launch.pending()]
    valid = [launch for launch in pending if launch.point not in refused]
    jobs = _plan_jobs(study, allocation, valid)
    study.save()
    for point, reason in refused.items():
        print(f"halostudy: no job for {point}: {reason}", file=sys.stderr)
    for launch in pending:
        if (why := refused.get(launch.point)) and not launch.record():
            launch.save(Record("failed", f"refused by haloapp --check: {why}", None, 0.0, []))
    for job in jobs:
        text = os.fsencode(job.text)
        write_file(job.script, text, mark=text)  # a script that differs may have been edited
    status = _submit_jobs(study, jobs) if args.submit else 0
    if not jobs:
        print("No run is left to make.")
    elif not args.submit:
        print(*(f"sbatch {shlex.quote(str(job.script))}" for job in jobs), sep="\n")
        print("# Written, not submitted: run these lines, or add --submit.")
    print(f"# Afterwards: halostudy report {shlex.quote(str(args.output))}")
    return STATUS_FAILURE if refused else status
