// The overlapped step, for both backends and every transport. Start at step_advance.
#include "halo/step.h"

#include "app/job.h"
#include "halo/transport/transport.h"
#include "util/clock.h"

#include <math.h>
#include <string.h>

// The time level that a pass reads; it writes the other one.
static void *level(const Solver *solver, int pass) {
    return solver->field[(solver->current + pass) % 2];
}

static bool overlaps(const Solver *solver) {
    return solver->schedule == SCHEDULE_OVERLAP && solver->plan->messages;
}

static Lane boundary_lane(const Solver *solver) {
    return overlaps(solver) ? LANE_BOUNDARY : LANE_BULK;
}

static void hold(Solver *solver, Lane waiting, Lane working, Event *event) {
    solver->backend->record(solver->backend, working, event);
    solver->backend->wait(solver->backend, waiting, event);
}

static void sweep(Solver *solver, Lane lane, Phase phase, const Sweep *boxes, int pass) {
    if (!boxes->box_count || !(solver->parts & PARTS_BULK))
        return;
    trace_begin(solver->trace, lane, phase);
    solver->backend->sweep(solver->backend, lane, boxes, level(solver, pass),
                           level(solver, pass + 1));
    trace_end(solver->trace, lane, phase);
}

// `passes` names the new time level; `messages` may be NULL.
static void move(Solver *solver, Lane lane, Phase phase, const Pieces *pieces, int passes,
                 void *const messages[DIRECTIONS]) {
    if (!pieces->count || !(solver->parts & PARTS_EXCHANGE))
        return;
    void *buffers[BUFFERS] = {
        [BUFFER_OLD] = level(solver, passes + 1), [BUFFER_NEW] = level(solver, passes)};
    if (messages)
        memcpy(&buffers[BUFFER_MESSAGE], messages, DIRECTIONS * sizeof *messages);
    trace_begin(solver->trace, lane, phase);
    solver->backend->move(solver->backend, lane, pieces->piece, pieces->count, buffers);
    trace_end(solver->trace, lane, phase);
}

static void pack(Solver *solver, const Pieces *pieces, Event *packed, int passes) {
    Transport *transport = solver->transport;
    const Lane lane = boundary_lane(solver);
    move(solver, lane, PHASE_BOUNDARY, pieces, passes, transport->outbox[transport->slot]);
    if (transport->needs_host && solver->parts & PARTS_EXCHANGE)
        solver->backend->record(solver->backend, lane, packed);
}

// The host moves the messages; whenever they stand still it lets the backend work.
static void exchange_messages(Solver *solver, Directions sends, Directions receives) {
    Transport *transport = solver->transport;
    const Exchange exchange = {boundary_lane(solver), sends, receives, solver->packed,
                               solver->trace};
    solver->backend->range_push(solver->backend, "exchange");
    transport->start(transport, &exchange);
    double waiting_since = NAN;
    while (transport->needs_host) {
        const ExchangeState state = transport->progress(transport, &exchange);
        if (state == EXCHANGE_DONE)
            break;
        if (state == EXCHANGE_WAITING)
            solver_idle(solver, &waiting_since);
    }
    transport->finish(transport, &exchange);
    solver->backend->range_pop(solver->backend);
}

static void exchange_and_unpack(Solver *solver, int passes) {
    Transport *transport = solver->transport;
    const HaloPlan *plan = solver->plan;
    if (!plan->messages || !(solver->parts & PARTS_EXCHANGE))
        return;
    exchange_messages(solver, plan->messages, plan->messages);
    move(solver, boundary_lane(solver), PHASE_UNPACK, &plan->unpack, passes,
         transport->inbox[transport->slot]);
    transport->slot = (transport->slot + 1) % SLOTS;
}

// With `fuse = 1` there is no shell: the pack itself computes the faces.
static void update_boundary_and_pack(Solver *solver, const Passes *passes) {
    const Lane lane = boundary_lane(solver);
    for (int pass = 0; pass < passes->count; pass++)
        sweep(solver, lane, PHASE_BOUNDARY, &passes->boundary[pass], pass);
    if (overlaps(solver) && passes->boundary[0].box_count)
        solver->backend->record(solver->backend, lane, solver->boundary_done);
    for (int i = 0; i < solver->batch_count; i++)
        pack(solver, &solver->batch[i].pieces, solver->batch[i].packed, passes->count);
}

static void update_bulk(Solver *solver, const Passes *passes) {
    sweep(solver, LANE_BULK, PHASE_BULK, &passes->bulk[0], 0);
}

// Two kernels that become ready together may start in either order, however they were submitted.
// So the host lets the bulk lane get past the last join, which is right before its kernel.
static void let_bulk_start(Solver *solver) {
    if (overlaps(solver) && solver->transport->needs_host)
        solver_wait(solver, solver->bulk_done);
}

// What reads the shell: any further passes, then the ghosts that need no message.
static void complete_bulk(Solver *solver, const Passes *passes) {
    const Pieces *local_ghosts = &solver->plan->local_ghosts;
    if (overlaps(solver) && passes->boundary[0].box_count &&
        (passes->count > 1 || local_ghosts->count))
        solver->backend->wait(solver->backend, LANE_BULK, solver->boundary_done);
    for (int pass = 1; pass < passes->count; pass++)
        sweep(solver, LANE_BULK, PHASE_BULK, &passes->bulk[pass], pass);
    move(solver, LANE_BULK, PHASE_UNPACK, local_ghosts, passes->count, NULL);
}

// Holds each compute lane until the other has done all that is queued on it.
static void join_lanes(Solver *solver) {
    if (!overlaps(solver))
        return;
    if (solver->config->launch_first == FIRST_BULK) {
        // The lane that ends last would start the next step first. Routing the join through the
        // bulk lane keeps the order that was asked for.
        hold(solver, LANE_BULK, LANE_BOUNDARY, solver->ghosts_filled);
        hold(solver, LANE_BOUNDARY, LANE_BULK, solver->bulk_done);
    } else {
        solver->backend->record(solver->backend, LANE_BULK, solver->bulk_done);
        hold(solver, LANE_BULK, LANE_BOUNDARY, solver->ghosts_filled);
        solver->backend->wait(solver->backend, LANE_BOUNDARY, solver->bulk_done);
    }
}

// The updates only queue work. The host then stays in exchange_and_unpack until the messages are
// in, and whatever was queued before that runs in the meantime: that is the overlap.
void step_advance(Solver *solver, int steps) {
    const Passes *passes = &solver->passes[steps];
    solver->backend->range_push(solver->backend, "step");

    if (solver->schedule == SCHEDULE_SERIAL) {
        update_boundary_and_pack(solver, passes);
        exchange_and_unpack(solver, passes->count);
        update_bulk(solver, passes);
        complete_bulk(solver, passes);
    } else {
        if (solver->config->launch_first == FIRST_BULK) {
            update_bulk(solver, passes); // low priority
            let_bulk_start(solver);
            update_boundary_and_pack(solver, passes); // high priority, so it overtakes
        } else {
            update_boundary_and_pack(solver, passes);
            update_bulk(solver, passes);
        }
        complete_bulk(solver, passes);
        exchange_and_unpack(solver, passes->count);
        join_lanes(solver);
    }

    solver->current = (solver->current + passes->count) % 2;
    trace_next_step(solver->trace);
    solver->backend->range_pop(solver->backend);
}

void step_fill_ghosts(Solver *solver) {
    move(solver, LANE_BULK, PHASE_UNPACK, &solver->plan->edge_copies, 0, NULL);
    move(solver, LANE_BULK, PHASE_UNPACK, &solver->plan->local_ghosts, 0, NULL);
    solver_drain(solver);
    FOR_EACH_DIRECTION(direction, solver->plan->messages) {
        pack(solver, &solver->plan->pack[direction], solver->packed[direction], 0);
    }
    exchange_and_unpack(solver, 0);
    solver_drain(solver);
}

static bool through_mpi(const Transport *transport, int direction) {
    return !transport_is_direct(transport->path[direction]);
}

// Times the messages that go through MPI, or else the direct ones.
static double time_link(Solver *solver, int direction, bool mpi) {
    const Transport *transport = solver->transport;
    const int from = direction_opposite(direction);
    const Directions sends =
        through_mpi(transport, direction) == mpi ? solver->plan->messages & 1U << direction : 0;
    const Directions receives =
        through_mpi(transport, from) == mpi ? solver->plan->messages & 1U << from : 0;
    if (!job_any(sends != 0))
        return NAN;
    const double start = solver_start_together(solver);
    if (sends)
        pack(solver, &solver->plan->pack[direction], solver->packed[direction], 0);
    if (sends | receives)
        exchange_messages(solver, sends, receives);
    solver_drain(solver);
    // The host's own note of the arrival leaves out any wait for its send to complete.
    const double end = mpi ? transport->received_at : clock_now();
    job_barrier(); // a one-way message leaves nobody waiting for the slowest
    return receives ? end - start : NAN;
}

// Apart, so that a direct link is not charged for a slow network that the same rank sends to.
double solver_time_link(Solver *solver, int direction) {
    const double direct = time_link(solver, direction, false);
    return fmin(direct, time_link(solver, direction, true));
}
