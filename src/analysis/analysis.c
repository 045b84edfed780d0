// Times the step's parts and its links, and draws the conclusions.
#include "analysis/analysis.h"

#include "analysis/benchmark.h"
#include "analysis/findings.h"
#include "analysis/statistics.h"
#include "app/job.h"
#include "util/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double PASS_SECONDS = 0.01, PARTS_BUDGET_SECONDS = 0.3, LINKS_BUDGET_SECONDS = 0.05;
enum { LEAST_EXCHANGES = 2, MOST_EXCHANGES = 512, LEAST_ROUNDS = 3, MOST_ROUNDS = 7 };

enum { PASS_COMPUTE, PASS_EXCHANGE, PASS_SERIAL, PASS_STEP, PASSES };

static void queue_strides(Solver *solver, int64_t strides) {
    solver_advance(solver, strides * solver_stride(solver));
}

static Pass calibrated(Solver *solver, Parts parts, Schedule schedule) {
    const int64_t exchanges = solver_stride(solver) / solver->config->fuse;
    Pass pass = {.solver = solver,
                 .queue = queue_strides,
                 .parts = parts,
                 .schedule = schedule,
                 .seconds = PASS_SECONDS,
                 .least = divide_up(LEAST_EXCHANGES, exchanges),
                 .most = divide_up(MOST_EXCHANGES, exchanges)};
    pass_calibrate(&pass);
    return pass;
}

// The passes take turns, so that a drifting clock or a passing job affects them all alike.
static void time_parts(Solver *solver, Results *results) {
    Pass passes[PASSES];
    passes[PASS_COMPUTE] = calibrated(solver, PARTS_BULK, solver->schedule);
    passes[PASS_EXCHANGE] = calibrated(solver, PARTS_EXCHANGE, solver->schedule);
    passes[PASS_SERIAL] = calibrated(solver, PARTS_ALL, SCHEDULE_SERIAL);
    passes[PASS_STEP] = calibrated(solver, PARTS_ALL, solver->schedule);

    const double stride = (double)solver_stride(solver);
    double seconds[PASSES][MOST_ROUNDS], own_compute[MOST_ROUNDS], spent = 0;
    int done = 0;
    for (int rounds = 1; done < rounds;) {
        for (int i = 0; i < PASSES; i++) {
            const PassTime time = pass_time(&passes[i]);
            spent += time.spent;
            seconds[i][done] = time.all / stride;
            if (i == PASS_COMPUTE)
                own_compute[done] = time.own / stride;
        }
        rounds = pass_rounds(PARTS_BUDGET_SECONDS, spent / ++done, LEAST_ROUNDS, MOST_ROUNDS);
    }

    PassNotes *notes = &results->notes;
    notes->compute = statistics_estimate(seconds[PASS_COMPUTE], done);
    notes->exchange = statistics_estimate(seconds[PASS_EXCHANGE], done);
    notes->step = statistics_estimate(seconds[PASS_STEP], done);
    results->summary.compute_seconds = notes->compute.value;
    results->summary.exchange_seconds = notes->exchange.value;
    results->summary.serial_seconds = statistics_estimate(seconds[PASS_SERIAL], done).value;
    results->compute_seconds = statistics_estimate(own_compute, done).value;
    notes->best_compute_seconds = own_compute[0]; // sorted by now
}

static void time_links(Solver *solver, Results *results) {
    const HaloPlan *plan = solver->plan;
    Directions anywhere = plan->messages;
    MPI_CHECK(MPI_Allreduce(MPI_IN_PLACE, &anywhere, 1, MPI_UINT32_T, MPI_BOR, MPI_COMM_WORLD));

    double best[DIRECTIONS];
    for (int direction = 0; direction < DIRECTIONS; direction++)
        best[direction] = NAN;
    const double start = clock_now();
    for (int round = 1, rounds = 1; round <= rounds; round++) {
        FOR_EACH_DIRECTION(direction, anywhere) {
            best[direction] = fmin(best[direction], solver_time_link(solver, direction));
        }
        rounds = pass_rounds(LINKS_BUDGET_SECONDS, job_max(clock_now() - start) / round,
                             LEAST_ROUNDS, MOST_ROUNDS);
    }

    results->link_count = 0;
    FOR_EACH_DIRECTION(from, plan->messages) {
        Link *link = &results->links[results->link_count++];
        *link = (Link){.source = plan->neighbour[from].peer,
                       .destination = job_rank(),
                       .direction = direction_opposite(from),
                       .bytes = (int64_t)plan->neighbour[from].bytes,
                       .seconds = best[direction_opposite(from)]};
        snprintf(link->path, sizeof link->path, "%s", solver_path(solver, from));
    }
}

void analysis_measure(Solver *solver, Results *results) {
    time_parts(solver, results);
    analysis_trace(solver, results);
    time_links(solver, results);
    analysis_time_launch(solver, results);
}

// On rank 0, every rank's; elsewhere NULL.
static RankEvidence *gather_evidence(const Solver *solver, const Results *results) {
    RankEvidence own = {.seat = results->seat,
                        .host = solver->machine->host_of_rank[job_rank()],
                        .cells = box_cells(solver->plan->box),
                        .compute_seconds = results->compute_seconds,
                        .best_compute_seconds = results->notes.best_compute_seconds,
                        .together = results->notes.together,
                        .alone = results->notes.alone,
                        .link_count = results->link_count};
    memcpy(own.links, results->links, sizeof own.links);
    RankEvidence *all = job_rank() == 0 ? allocate((size_t)job_ranks(), sizeof *all) : NULL;
    MPI_CHECK(MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD));
    return all;
}

static void share_findings(Results *results) {
    const bool root = job_rank() == 0;
    int count = results->finding_count;
    job_broadcast(&count, sizeof count);
    if (!root)
        results_clear_findings(results);
    for (int i = 0; i < count; i++) {
        int ranks = root ? results->findings[i].rank_count : 0;
        job_broadcast(&ranks, sizeof ranks);
        Finding *finding = root ? &results->findings[i] : results_add_finding(results, ranks);
        job_broadcast(finding->code, sizeof finding->code);
        job_broadcast(finding->text, sizeof finding->text);
        job_broadcast(finding->ranks, (size_t)ranks * sizeof *finding->ranks);
        job_broadcast(finding->hosts, (size_t)ranks * sizeof *finding->hosts);
    }
}

void analysis_conclude(const Solver *solver, Results *results) {
    const PassNotes *notes = &results->notes;
    statistics_overlap(&results->summary, notes, solver->config->schedule == SCHEDULE_OVERLAP);
    RankEvidence *ranks = gather_evidence(solver, results);
    if (ranks) {
        const Evidence evidence = {solver->config, &results->summary, ranks,
                                   notes->compute, notes->exchange,   notes->step};
        findings_draw(&evidence, results);
    }
    free(ranks);
    share_findings(results);
}
