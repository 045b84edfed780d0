"""ReFrame acceptance checks: the right answer at the speed that a site expects, and no slow link.

docs/cluster.md has the command and the variables.
"""

import csv
import json
import shlex
from pathlib import Path

import reframe.utility.sanity as sn
from reframe.core.builtins import (
    parameter,
    performance_function,
    run_after,
    sanity_function,
    variable,
)

import reframe as rfm

SCRIPTS = Path(__file__).resolve().parents[1]  # a checkout's, or PREFIX/share/haloapp
PROGRAMS = SCRIPTS.parent if SCRIPTS.name == "scripts" else SCRIPTS.parents[1] / "bin"
SAY_STATUS = 'echo "exit status $?"'  # ReFrame itself ignores it


class Haloapp(rfm.RunOnlyRegressionTest):
    valid_systems = ["*"]  # noqa: RUF012
    valid_prog_environs = ["*"]  # noqa: RUF012
    sourcesdir = None
    time_limit = "10m"
    num_tasks = 2

    transport = parameter(["mpi", "staged"])
    haloapp = variable(str, value=str(PROGRAMS / "haloapp"))
    backend = variable(str, value="cuda")  # not auto: a node that has lost its GPUs must fail
    settings = variable(str, value="grid_per_rank=512 steps=200")
    min_link_gbs = variable(float, value=0.0)

    def run_haloapp(self, *words):
        words = (f"backend={self.backend}", f"transport={self.transport}", "--json", *words)
        self.executable = shlex.quote(self.haloapp)
        self.executable_opts = [shlex.quote(x) for x in (*shlex.split(self.settings), *words)]

    @sn.deferrable
    def summary(self, key):
        """A batch system's prologue may print before the JSON, and its epilogue after it."""
        text = Path(self.stagedir, self.job.stdout).read_text(errors="replace")
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0][key]


@rfm.simple_test
class HaloappCheck(Haloapp):
    descr = "haloapp: verified halo exchange, stencil rate and overlap"
    min_gcells_per_rank = variable(float, value=0.0)
    # This and min_link_gbs are floors for each host, which `halostudy report` judges.
    min_gcells = variable(float, value=0.0)
    halostudy = variable(str, value=str(SCRIPTS / "halostudy"))
    forbidden_findings = variable(str, value="slow_ranks slow_links")

    @run_after("init")
    def set_command(self):
        self.postrun_cmds = [SAY_STATUS]
        if self.min_gcells or self.min_link_gbs:
            self.run_haloapp("output=run.h5", "write_fields=off")
            floors = [f"--min-gcells={self.min_gcells}", f"--min-link-gbs={self.min_link_gbs}"]
            report = shlex.join([self.halostudy, "report", "run.h5", *floors])
            self.postrun_cmds += [report, SAY_STATUS]
            self.keep_files = ["run.h5", "report*"]
        else:
            self.run_haloapp("output=none")
        if self.min_gcells_per_rank:
            floor = (self.min_gcells_per_rank, 0, None, "GCell/s")
            self.reference = {"*": {"gcells_per_rank": floor}}

    @sn.deferrable
    def hosts_below_floors(self):
        if not (self.min_gcells or self.min_link_gbs):
            return []
        table = Path(self.stagedir, "report-hosts.csv")
        sn.evaluate(sn.assert_true(table.exists(), "halostudy judged no host: see stderr"))
        with table.open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        return [f"{row['host']}: {row['reason']}" for row in rows if row["verdict"] != "pass"]

    @sanity_function
    def verified(self):
        sn.evaluate(sn.assert_found(r'"verification"', self.stdout, "haloapp failed: see stderr"))
        forbidden = [
            finding["text"]
            for finding in self.summary("findings").evaluate()
            if finding["code"] in self.forbidden_findings.split()
        ]
        statuses = sn.extractall(r"exit status (\d+)$", self.stdout, 1, int)
        expected = [0] * self.postrun_cmds.count(SAY_STATUS)
        analysed = self.summary("compute_seconds").evaluate() is not None
        return sn.all(
            [
                sn.assert_eq(self.summary("verification"), "passed", "verification: {0}"),
                sn.assert_eq(self.summary("ranks"), self.job.num_tasks, "{0} ranks ran, not {1}"),
                sn.assert_eq(self.summary("stopped_by"), None, "stopped early by {0}"),
                sn.assert_true(analysed, "nothing is found slow without analyze=on"),
                sn.assert_eq(forbidden, [], "findings: {0}"),
                sn.assert_eq(self.hosts_below_floors(), [], "floors: {0}"),
                sn.assert_eq(statuses, expected, "exit statuses {0}: see stderr"),
            ]
        )

    @performance_function("GCell/s")
    def gcells_per_rank(self):
        return self.summary("gcells_per_s") / self.summary("ranks")

    @performance_function("GB/s")
    def copy_bandwidth(self):
        return self.summary("copy_bandwidth_gbs")

    @performance_function("us")
    def step(self):
        return self.summary("seconds_per_step") * 1e6

    @performance_function("us")
    def exposed(self):
        return self.summary("exposed_seconds") * 1e6


@rfm.simple_test
class HaloappLinks(Haloapp):
    descr = "haloapp: every pair of hosts, and of ranks on a host"

    @run_after("init")
    def set_command(self):
        words = ["--links", "output=links.h5"]
        if self.time_limit and "time_limit" not in self.settings:  # report before the job is killed
            words.append(f"time_limit={0.9 * self.time_limit:g}")
        self.run_haloapp(*words)
        self.postrun_cmds, self.keep_files = [SAY_STATUS], ["links.h5"]

    @sanity_function
    def no_slow_pair(self):
        sn.evaluate(sn.assert_found(r'"slow_pairs"', self.stdout, "haloapp failed: see stderr"))
        slow = [
            " and ".join(map("rank {} on {}".format, pair["ranks"], pair["hosts"]))
            for pair in self.summary("slow_pairs").evaluate()
        ]
        timed, pairs = self.summary("pairs_timed"), self.summary("pairs")
        status = sn.extractsingle(r"exit status (\d+)$", self.stdout, 1, int)
        chief = self.summary("between_hosts" if self.summary("hosts") > 1 else "within_hosts")
        judged = chief.evaluate()["pairs_judged"] or self.min_link_gbs or status.evaluate()
        self.skip_if(not judged, "none judged: use more hosts or a larger grid, or min_link_gbs")
        return sn.all(
            [
                sn.assert_eq(self.summary("ranks"), self.job.num_tasks, "{0} ranks ran, not {1}"),
                sn.assert_ge(self.summary("min_gbs"), self.min_link_gbs, "{0} GB/s is below {1}"),
                sn.assert_eq(self.summary("slow_hosts"), [], "slow hosts: {0}"),
                sn.assert_eq(slow, [], "slow pairs: {0}"),
                sn.assert_eq(timed, pairs, "only {0} of {1} pairs were timed"),
                sn.assert_eq(status, 0, "exit status {0}: see stderr"),
            ]
        )

    @performance_function("GB/s")
    def median_link(self):
        return self.summary("median_gbs")

    @performance_function("GB/s")
    def slowest_link(self):
        return self.summary("min_gbs")
