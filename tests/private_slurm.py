"""A real one-node Slurm that belongs to one test.

Its config, munge key and state are in a temporary folder. It lives in namespaces of its own:
the only network there is loopback, and ending the first process ends every other.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import harness

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "srun", "unshare", "nsenter", "ip")

SLURM_CONF = """
ClusterName=halotest
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
MailProg=/bin/true
MpiDefault=pmix
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2
PartitionName=test Nodes=localhost Default=YES MaxTime=30 State=UP
"""

# The resolver ignores IPv4 unless some address other than 127.0.0.1 is configured.
START = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
munged --foreground --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
  --pid-file="$PWD/munged.pid" --seed-file="$PWD/munged.seed" &
until [ -S munge.socket ]; do kill -0 $!; sleep 0.1; done
slurmctld -D &
slurmd -D &
wait
"""


def why_no_slurm():
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"no {missing[0]}: install slurmctld, slurmd, slurm-client, munge and iproute2"
    probe = subprocess.run(["unshare", "--net", "--pid", "true"], capture_output=True, check=False)
    return "needs root, and the right to make namespaces" if probe.returncode else None


class Slurm:
    def __init__(self, folder, holder):
        self.folder, self.holder = folder, holder

    def run(self, command, folder, status=0):
        spaces = {"net": "net", "uts": "uts", "mount": "mnt", "pid": "pid_for_children"}
        enter = [f"--{flag}=/proc/{self.holder.pid}/ns/{name}" for flag, name in spaces.items()]
        env = {"SLURM_CONF": self.folder / "slurm.conf", "TMPDIR": self.folder}
        command = ["nsenter", *enter, f"--wd={folder}", *command]
        return harness.run_command(command, folder, env=env, status=status)

    def wait_until(self, command, output):
        deadline = time.monotonic() + 2 * harness.TIMEOUT
        while self.run(command, self.folder, status=None).stdout.strip() != output:
            log = (self.folder / "daemons.log").read_text()
            assert time.monotonic() < deadline, f"{command} never gave {output!r}\n{log[-3000:]}"
            time.sleep(0.5)

    def wait_for_jobs(self):
        self.wait_until(["squeue", "--format=%i"], "JOBID")


@contextlib.contextmanager
def private_slurm():
    with tempfile.TemporaryDirectory(prefix="slurm") as name:
        folder = Path(name)
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # v2 would need systemd
        (folder / "munge.key").touch(mode=0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        with open(folder / "daemons.log", "wb") as log:
            holder = subprocess.Popen(
                [*unshare, "bash", "-ec", START],
                cwd=folder,
                env=os.environ | {"SLURM_CONF": str(folder / "slurm.conf")},
                stdout=log,
                stderr=log,
            )
        try:
            # Until munged answers, the namespaces may not be there to enter.
            while not (folder / "munge.socket").exists():
                assert holder.poll() is None, (folder / "daemons.log").read_text()
                time.sleep(0.1)
            slurm = Slurm(folder, holder)
            slurm.wait_until(["sinfo", "--noheader", "--format=%T"], "idle")
            yield slurm
        finally:
            holder.kill()
            holder.wait()
            time.sleep(0.5)  # for the kernel to end the daemons, before their folder goes
