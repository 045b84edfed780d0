"""halostudy run, slurm, report, compare and predict."""

import importlib
import io
import os
import shlex
import shutil
import signal
import sys
from argparse import Namespace
from pathlib import Path

from halotools.errors import STATUS_FAILURE, STATUS_WRONG_RESULT, UserError, run_command
from halotools.files import write_file
from halotools.study import cautions, slurm
from halotools.study.arguments import SBATCH_OPTIONS, parse
from halotools.study.check import refused_points
from halotools.study.curves import gather
from halotools.study.define import define_study
from halotools.study.folder import DEFAULT_LAUNCHER, Launch, Record, Study
from halotools.study.masking import masked_launcher
from halotools.study.problems import refuse_other_grid
from halotools.study.process import launcher_words
from halotools.study.runner import run_launches
from halotools.text import printable

# The modules that draw are imported on use: Matplotlib is slow to load, and a batch job has no
# need of it. Each has a function of its command's name.
DRAWING = {
    "report": "halotools.study.report",
    "compare": "halotools.study.compare.command",
    "predict": "halotools.study.predict",
}

# More ranks than cores are worth a warning in the report, not a refusal by Open MPI 4 or 5.
OVERSUBSCRIBE = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def _share(study: Study, points: list[str]) -> list[Launch]:
    if unknown := set(points) - {launch.point for launch in study.launches()}:
        raise UserError(f"--only: {study.folder} has no point {min(unknown)}")
    return [launch for launch in study.launches() if launch.point in points]


def _run(args: Namespace) -> int:
    study, config_file = define_study(args)
    program = launcher_words(study.launcher, 1, study.ranks_per_node)[0]
    if not shutil.which(str(Path(study.directory, program)) if "/" in program else program):
        program = masked_launcher(shlex.quote(program))
        raise UserError(f"cannot find {program}; load your MPI, or give another --launcher")
    if args.only:  # batch jobs run side by side, and leave the definition alone
        if not Study.load(study.folder):
            raise UserError(f"--only needs an existing study, and {study.folder} holds none")
        launches = _share(study, args.only)
    else:
        launches = study.launches()
        if not args.no_check and not any(launch.finished() for launch in launches):
            refused_points(study, config_file, every_point=False)
        if not args.no_check:
            refuse_other_grid(study)
        study.save()
    if study.launcher == DEFAULT_LAUNCHER:
        os.environ.update(OVERSUBSCRIBE | dict(os.environ))
    status = run_launches(study, launches, args.quiet)
    if not args.only:
        for text in cautions.checksums(gather([study.folder]).runs):
            print(f"halostudy: {printable(text)}", file=sys.stderr)
            status = STATUS_WRONG_RESULT
    if not args.no_report and any(launch.finished() for launch in study.launches()):
        from halotools.study.report import report

        _, defaults = parse(["report", os.path.join(".", args.output)])
        report(defaults, args.quiet)
    return status


def _sbatch_options(args: Namespace) -> list[str]:
    named = {name: getattr(args, name) for name in SBATCH_OPTIONS if name != "nodelist"}
    named["gpus-per-node"] = args.gpus_per_node
    options = [f"--{name}={value}" for name, value in named.items() if value is not None]
    return options + ["--exclusive"] * args.exclusive + [f"--{x.lstrip('-')}" for x in args.sbatch]


def _allocation(args: Namespace, study: Study) -> slurm.Allocation:
    preamble = [
        Path(code).read_text(errors="surrogateescape") if os.path.isfile(code) else code
        for code in args.preamble
    ]
    return slurm.Allocation(
        _sbatch_options(args),
        preamble,
        study.ranks_per_node or 1,
        args.cpus_per_rank,
        args.one_allocation,
        slurm.expand_hosts(args.nodelist or ""),
    )


def _slurm_defaults(args: Namespace) -> None:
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
    args.launcher = args.launcher or slurm.SRUN


def _slurm(args: Namespace) -> int:
    if args.submit and not shutil.which("sbatch"):
        raise UserError("cannot find sbatch; without --submit, the jobs are only written")
    _slurm_defaults(args)
    study, config_file = define_study(args, _sbatch_options(args))
    allocation = _allocation(args, study)
    refused = {}
    if not args.no_check:
        refuse_other_grid(study)
        refused = refused_points(study, config_file, every_point=True)
    pending = [launch for launch in study.launches() if launch.pending()]
    valid = [launch for launch in pending if launch.point not in refused]
    jobs = slurm.plan_jobs(study, allocation, valid)
    study.save()
    for point, reason in refused.items():
        print(f"halostudy: no job for {point}: {reason}", file=sys.stderr)
    for launch in pending:
        if (why := refused.get(launch.point)) and not launch.record():
            launch.save(Record("failed", f"refused by haloapp --check: {why}", None, 0.0, []))
    for job in jobs:
        text = os.fsencode(job.text)
        write_file(job.script, text, mark=text)  # a script that differs may have been edited
    status = slurm.submit_jobs(study, jobs) if args.submit else 0
    if not jobs:
        print("No run is left to make.")
    elif not args.submit:
        print(*(f"sbatch {shlex.quote(str(job.script))}" for job in jobs), sep="\n")
        print("# Written, not submitted: run these lines, or add --submit.")
    print(f"# Afterwards: halostudy report {shlex.quote(str(args.output))}")
    return STATUS_FAILURE if refused else status


def _dispatch(argv: list[str]) -> int:
    command, args = parse(argv)
    if command in DRAWING:
        return int(getattr(importlib.import_module(DRAWING[command]), command)(args))
    return _run(args) if command == "run" else _slurm(args)


def main(argv: list[str] | None = None) -> int:
    # A closed terminal or a cancelled job must take the running ranks down, as Ctrl-C does.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path or a unit that the locale cannot spell
        sys.stdout.reconfigure(errors="backslashreplace")
    return run_command("halostudy", lambda: _dispatch(sys.argv[1:] if argv is None else argv))
