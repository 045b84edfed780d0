"""halostudy run: makes a study's unfinished runs, one by one, and records how each ended."""

import os
import shlex
import shutil
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import IO

from halotools.errors import STATUS_FAILURE, STATUS_WRONG_RESULT, UserError
from halotools.reader import Run
from halotools.study import cautions, masking
from halotools.study.arguments import parse
from halotools.study.check import link_off, refuse_other_grid, refuse_other_problem, refused_points
from halotools.study.curves import gather
from halotools.study.define import define_study
from halotools.study.folder import DEFAULT_LAUNCHER, Launch, Record, Study
from halotools.study.process import COMMAND_WAS, complaint, launcher_words, log_tail, run_process
from halotools.study.progress import Progress
from halotools.text import printable
from halotools.units import format_seconds

# More ranks than cores are worth a warning in the report, not a refusal by Open MPI 4 or 5.
OVERSUBSCRIBE = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def _lock(log: IO[bytes]) -> bool:
    import fcntl  # here, so that report and predict also start on Windows

    try:
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some parallel file systems have no locks
        pass
    return True


def _fault_in_output(launch: Launch) -> str:
    """Status 0 from the launcher does not yet mean a usable run."""
    try:
        with Run(launch.file(".h5")) as output:
            summary = output.summary
    except UserError as error:
        return str(error)
    if summary["ranks"] != launch.ranks:
        return f"haloapp saw {summary['ranks']} rank(s): is the launcher from another MPI library?"
    if str(summary.get("stopped_by")).startswith("SIG"):
        return f"stopped early by {summary['stopped_by']}"
    return "" if summary.get("seconds_per_step") else "no step was timed"


def _mask_environment(log: Path) -> None:
    """Now, because a report may be made where these values are not known."""
    text = os.fsdecode(log.read_bytes())
    masked = masking.without(masking.environment_secrets(), text)
    if masked != text:
        log.write_bytes(os.fsencode(masked))


def _attempt(study: Study, launch: Launch, log: IO[bytes]) -> Record:
    transport = launch.transport()
    own = {"output": str(launch.file(".h5"))} | ({"transport": transport} if transport else {})
    own |= link_off(study, launch.varied, launch.ranks, None)
    command = [
        *launcher_words(study.launcher, launch.ranks, study.ranks_per_node),
        study.haloapp,
        *study.words(launch.varied | own),
    ]
    launch.set_aside()
    record, start = Record("running", "", None, 0.0, command, study.launcher), time.monotonic()
    launch.save(record)  # which shows the next halostudy if this one is killed
    try:
        status = run_process(command, study.directory, study.timeout, log, log)
    except (KeyboardInterrupt, OSError):  # these say nothing of the machine
        launch.file(".json").unlink()
        raise
    finally:
        _mask_environment(launch.file(".log"))
    seconds = round(time.monotonic() - start, 3)
    record = replace(record, status="ok", exit_status=status, wall_seconds=seconds)
    if status is None:
        record = replace(record, status="timeout", reason=f"no end after {study.timeout:g} s")
    elif status != 0:
        reason = f"status {status}: {complaint(log_tail(launch.file('.log')))}"
        record = replace(record, status="failed", reason=reason)
    elif fault := _fault_in_output(launch):
        record = replace(record, status="failed", reason=fault)
    log.write(os.fsencode(f"{COMMAND_WAS}{shlex.join(command)}\n"))
    launch.save(record)
    return record


def _measure(study: Study, launch: Launch, log: IO[bytes]) -> Record:
    was_free = launch.transport() is None
    record = _attempt(study, launch, log)
    if record.status == "ok" and was_free:
        with Run(launch.file(".h5")) as output:
            chosen = output.config["transport"]
        if chosen != "auto":  # which a run that sends nothing keeps
            launch.claim_transport(chosen)
        if launch.transport() not in (None, chosen):
            record = _attempt(study, launch, log)
    if record.status == "ok":
        refuse_other_problem(study, launch)
    return record


def _outcome(launch: Launch, record: Record) -> str:
    if record.status != "ok":
        reason = masking.masked_output(record.reason, masking.launcher_secrets(record.launcher))
        return f"{launch}: FAILED, {reason} (see {launch.file('.log')})"
    with Run(launch.file(".h5")) as output:
        return f"{launch}: {format_seconds(output.summary['seconds_per_step'])} a step"


def _run_launches(study: Study, launches: list[Launch], quiet: bool) -> int:
    """Returns the exit status: that of the worst failure."""
    pending = [launch for launch in launches if launch.pending()]
    progress, failed, made = Progress(len(pending), quiet), 0, 0
    for launch in pending:
        launch.curve_folder.mkdir(parents=True, exist_ok=True)
        with launch.file(".log").open("ab", buffering=0) as log:
            if not _lock(log) or not launch.pending():
                progress.end(f"{launch}: left to another halostudy")
                continue
            progress.begin(str(launch))
            record = _measure(study, launch, log)
        progress.end(_outcome(launch, record), record.failed)
        made += not record.failed
        failed += record.failed
    if not quiet:
        earlier = len(launches) - len(pending)
        print(f"Runs: {made} made, {failed} failed, {earlier} finished earlier.")
    if wrong := [launch for launch in launches if launch.wrong()]:
        advice = f"to repeat it, delete {wrong[0].file('.json')}"
        print(f"halostudy: {wrong[0]} failed verification; {advice}", file=sys.stderr)
        return STATUS_WRONG_RESULT
    return STATUS_FAILURE if failed else 0


def _share(study: Study, points: list[str]) -> list[Launch]:
    if unknown := set(points) - {launch.point for launch in study.launches()}:
        raise UserError(f"--only: {study.folder} has no point {min(unknown)}")
    return [launch for launch in study.launches() if launch.point in points]


def run(args: Namespace) -> int:
    study, config_file = define_study(args)
    program = launcher_words(study.launcher, 1, study.ranks_per_node)[0]
    if not shutil.which(str(Path(study.directory, program)) if "/" in program else program):
        program = masking.masked_launcher(shlex.quote(program))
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
    status = _run_launches(study, launches, args.quiet)
    if not args.only:
        for text in cautions.checksums(gather([study.folder]).runs):
            print(f"halostudy: {printable(text)}", file=sys.stderr)
            status = STATUS_WRONG_RESULT
    if not args.no_report and any(launch.finished() for launch in study.launches()):
        from halotools.study.report import report

        _, defaults = parse(["report", os.path.join(".", args.output)])
        report(defaults, args.quiet)
    return status
