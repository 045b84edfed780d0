// Each finding is provoked from a healthy run, and stays away from that run and its look-alikes.
#include "analysis/findings.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum { RANKS = 8, RANKS_PER_HOST = 2, TO_LOW_X = 12, TO_HIGH_X = 14 };

static const double MS = 1e-3;

static RunSetup setup;
static Summary *summary;
static RankEvidence ranks[RANKS];
static PartTimes *parts;
static Results *results;

#define FOR_EACH_RANK(rank) for (RankEvidence * (rank) = ranks; (rank) < ranks + RANKS; (rank)++)

// A ring of ranks with a GPU each, hiding a 2 ms exchange behind 6 ms of computing.
static int set_up(void **state) {
    (void)state;
    setup = (RunSetup){.backend = BACKEND_CUDA,
                       .transport = TRANSPORT_MPI,
                       .fuse = 1,
                       .most_fuse = 4,
                       .resident = ""};
    results = results_create();
    summary = &results->summary;
    summary->ranks = RANKS;
    summary->message_bytes = 2 << 20;
    summary->mpi_messages = (int64_t)2 * RANKS;
    summary->launch_seconds = 3e-6;
    summary->trial_mpi_seconds = 6.1 * MS;
    summary->trial_staged_seconds = 7 * MS;
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (RankEvidence){
            .info = {.gpu_ranks = 1, .processor = i, .gpu.has_priorities = true},
            .host = i / RANKS_PER_HOST,
            .cells = 1 << 27,
            .compute_seconds = 6 * MS,
            .best_compute_seconds = 5.9 * MS,
            .together = {0.2 * MS, 2 * MS, 0, 6.1 * MS, 4, NAN},
            .alone = {0.1 * MS, 1.9 * MS, 0, 6 * MS, 4, NAN},
            .link_count = 2,
            .links = {{(i + RANKS - 1) % RANKS, i, TO_HIGH_X, 1 << 20, 0.5 * MS, .path = "mpi"},
                      {(i + 1) % RANKS, i, TO_LOW_X, 1 << 20, 0.5 * MS, .path = "mpi"}}};
        snprintf(ranks[i].info.host, HOST_BYTES, "node%d", ranks[i].host);
        snprintf(ranks[i].info.gpu.uuid, sizeof ranks[i].info.gpu.uuid, "GPU-%d", i);
    }
    parts = &results->parts;
    *parts = (PartTimes){{6 * MS, 0}, {2 * MS, 0}, {6.1 * MS, 0}, {NAN, NAN}, NAN, {8 * MS, 0}};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    results_free(results);
    return 0;
}

// The findings as "code rank rank; code".
static const char *drawn(void) {
    static char text[512];
    findings_draw(&setup, ranks, results);
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    text[0] = '\0';
    for (int i = 0; i < results->finding_count; i++) {
        const Finding *finding = &results->findings[i];
        fprintf(out, "%s%s", i ? "; " : "", finding->code);
        assert_null(strstr(finding->text, "nan"));
        for (int j = 0; j < finding->rank_count; j++) {
            fprintf(out, " %d", finding->ranks[j]);
            assert_string_equal(finding->hosts[j], ranks[finding->ranks[j]].info.host);
        }
    }
    assert_int_equal(fclose(out), 0);
    return text;
}

static void assert_last_says(const char *words) {
    const char *text = results->findings[results->finding_count - 1].text;
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in \"%s\"", words, text);
}

static void assert_last_omits(const char *words) {
    assert_null(strstr(results->findings[results->finding_count - 1].text, words));
}

static void set_compute(int rank, double seconds) {
    ranks[rank].compute_seconds = ranks[rank].best_compute_seconds = seconds;
}

static void share_gpu(int first, int count, bool mps) {
    for (RankEvidence *rank = &ranks[first]; rank < &ranks[first + count]; rank++) {
        rank->info = ranks[first].info;
        rank->host = ranks[first].host;
        rank->info.gpu_ranks = count;
        rank->info.gpu.under_mps = mps;
    }
}

static void slow_down_link(int source, int destination, double seconds) {
    for (int i = 0; i < ranks[destination].link_count; i++)
        if (ranks[destination].links[i].source == source)
            ranks[destination].links[i].seconds = seconds;
}

static void hold_messages_until_the_bulk_ends(int first, int count) {
    for (int rank = first; rank < first + count; rank++)
        ranks[rank].together.arrived = 6.2 * MS;
    parts->step.value = 7.9 * MS;
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(a_healthy_run_has_no_finding) {
    assert_string_equal(drawn(), "");
}

TEST(what_was_not_measured_supports_no_finding) {
    const Results *blank = results;
    summary->launch_seconds = summary->trial_mpi_seconds = summary->trial_staged_seconds = NAN;
    parts->compute = parts->exchange = parts->step = (Estimate){NAN, NAN};
    FOR_EACH_RANK(rank) {
        rank->compute_seconds = rank->best_compute_seconds = NAN;
        rank->together = rank->alone = blank->own.alone;
        rank->link_count = 0;
    }
    ranks[0].cells *= 2;
    assert_string_equal(drawn(), "");
    setup.schedule = SCHEDULE_SERIAL;
    assert_string_equal(drawn(), "");
}

TEST(a_queued_boundary_is_blamed_rather_than_its_late_messages) {
    hold_messages_until_the_bulk_ends(0, RANKS);
    ranks[2].together.packed = ranks[3].together.packed = 6 * MS;
    setup.priority = PRIORITY_EQUAL;
    assert_string_equal(drawn(), "boundary_queued 2 3");
    assert_last_says("ranks 2-3 on node1");
    assert_last_says("priority=high");
    ranks[2].info.gpu.has_priorities = false;
    drawn();
    assert_last_says("no stream priorities");
}

static void wait_for_free_ghosts(int rank, double seconds) {
    Milestones *real = &ranks[rank].together;
    real->made_way = seconds;
    real->packed = seconds + 0.2 * MS;
    real->arrived = seconds + 2 * MS;
}

TEST(a_pack_that_waits_for_a_late_neighbour_is_not_queued) {
    parts->step.value = 7.9 * MS;
    for (int rank = 0; rank < RANKS; rank++)
        wait_for_free_ghosts(rank, rank == 5 ? 0.01 * MS : 6 * MS);
    ranks[0].together = ranks[5].together;
    ranks[0].together.made_way = NAN; // its messages go through MPI
    assert_string_equal(drawn(), "");
    setup.priority = PRIORITY_EQUAL;
    assert_string_equal(drawn(), "");
    wait_for_free_ghosts(5, 5.8 * MS); // now no rank is the late one
    assert_string_equal(drawn(), "boundary_queued 1 2 3 4 5 6 7");
}

TEST(a_boundary_that_is_only_long_is_not_queued) {
    ranks[0].together.packed = 6 * MS;
    ranks[0].alone.packed = 5 * MS;
    assert_string_equal(drawn(), "");
}

TEST(the_order_of_tiny_kernels_means_nothing) {
    ranks[0].together = (Milestones){20e-6, 30e-6, 0, 10e-6, 4, NAN};
    ranks[0].alone = (Milestones){3e-6, 4e-6, 0, 10e-6, 4, NAN};
    assert_string_equal(drawn(), "");
}

TEST(messages_that_wait_for_the_bulk_are_late) {
    hold_messages_until_the_bulk_ends(0, RANKS);
    assert_string_equal(drawn(), "messages_late 0 1 2 3 4 5 6 7");
    assert_last_says("Try transport=ipc."); // staging lost its trial
    assert_last_says("Between GPUs");
    summary->trial_mpi_seconds = summary->trial_staged_seconds = NAN;
    share_gpu(0, RANKS, true);
    drawn();
    assert_last_says("or transport=staged");
    assert_last_says("Within a GPU");
    assert_last_says("other ranks' on that GPU");
    assert_last_says("Try reserve_sms=12");
    summary->reserved_sms = 12;
    drawn();
    assert_last_says("Try transport=ipc");
}

TEST(messages_from_a_late_neighbour_are_not_late) {
    hold_messages_until_the_bulk_ends(0, 2);
    assert_string_equal(drawn(), "");
    hold_messages_until_the_bulk_ends(0, RANKS);
    set_compute(5, 12 * MS);
    assert_string_equal(drawn(), "slow_ranks 5");
}

TEST(messages_that_take_as_long_alone_are_not_late) {
    hold_messages_until_the_bulk_ends(0, RANKS);
    FOR_EACH_RANK(rank) {
        rank->alone.arrived = 5.5 * MS;
    }
    assert_string_equal(drawn(), "");
}

TEST(a_long_exchange_must_exceed_the_noise) {
    parts->exchange = (Estimate){9 * MS, 0.5 * MS};
    assert_string_equal(drawn(), "exchange_bound");
    assert_last_says("(9.00 ms a step) is longer than the computing (6.00 ms)");
    parts->exchange.noise = 3 * MS;
    assert_string_equal(drawn(), "");
}

TEST(reductions_bound_a_step_only_by_what_they_add_beyond_the_noise) {
    setup.fewer_reductions = "Reduce less.";
    parts->reducing = (Estimate){10 * MS, 0};
    parts->step.value = 10.1 * MS;
    summary->reduction_seconds = 4 * MS;
    assert_string_equal(drawn(), "reduction_bound");
    assert_last_says("Reduce less.");
    parts->reducing.noise = 2 * MS;
    assert_string_equal(drawn(), "");
    // Ranks wait for one another, though the reductions alone are quick.
    parts->reducing.noise = 0;
    summary->reduction_seconds = 0.1 * MS;
    assert_string_equal(drawn(), "");
    // They are long, but hidden behind the exchange, or behind the stencil.
    summary->reduction_seconds = 4 * MS;
    const Estimate exchange = parts->exchange;
    parts->exchange.value = 10 * MS;
    assert_string_equal(drawn(), "exchange_bound");
    parts->exchange = exchange;
    parts->reducing.value = parts->step.value = 6.1 * MS;
    assert_string_equal(drawn(), "");
}

TEST(fuse_is_named_only_as_far_as_the_boxes_allow) {
    parts->exchange.value = 9 * MS;
    setup.most_fuse = 3;
    assert_string_equal(drawn(), "exchange_bound");
    assert_last_says("fuse=3");
    setup.most_fuse = 1;
    assert_string_equal(drawn(), "exchange_bound");
    assert_last_omits("fuse");

    parts->compute.value = parts->exchange.value = 18e-6;
    summary->mpi_messages = 0;
    setup.graphs = true;
    assert_string_equal(drawn(), "launch_bound");
    assert_last_omits("fuse");
    setup.most_fuse = 2;
    assert_string_equal(drawn(), "launch_bound");
    assert_last_says("try fuse");
}

TEST(a_bulk_of_a_few_launches_is_launch_bound) {
    parts->compute.value = parts->exchange.value = 18e-6;
    parts->step.value = 138e-6;
    assert_string_equal(drawn(), "launch_bound");
    assert_last_says("transport=ipc");
    summary->hosts = 4;
    assert_string_equal(drawn(), "launch_bound");
    assert_last_says("transport=nccl or nvshmem");
    summary->emulated = true;
    assert_string_equal(drawn(), "launch_bound");
    assert_last_omits("transport=");
    setup.fuse = 4;
    assert_string_equal(drawn(), "");
}

// Rank 5 sends to itself in all 26 directions, and each of those links takes that long alone.
static void send_everywhere(double latency, double face_seconds) {
    RankEvidence *rank = &ranks[5];
    rank->link_count = rank->mpi_sends = DIRECTIONS - 1;
    for (int i = 0; i < rank->link_count; i++)
        rank->links[i] = (Link){5, 5, .seconds = i < 2 * AXES ? face_seconds : latency,
                                .latency_seconds = latency};
}

TEST(axes_is_named_only_where_the_number_of_sends_is_the_limit) {
    parts->exchange.value = 9 * MS;
    send_everywhere(0.4 * MS, 0.5 * MS);
    assert_string_equal(drawn(), "exchange_bound");
    assert_last_says("up to 26 sends: exchange=axes");
    ranks[5].mpi_sends = 7; // in bundles
    assert_string_equal(drawn(), "exchange_bound");
    assert_last_omits("axes");
    send_everywhere(8 * MS, 8 * MS); // latency
    assert_string_equal(drawn(), "exchange_bound");
    assert_last_omits("axes");
    send_everywhere(0.1 * MS, 1.55 * MS); // bandwidth
    assert_string_equal(drawn(), "exchange_bound");
    assert_last_omits("axes");
}

TEST(each_direct_message_is_a_send_except_with_ipc) {
    parts->compute.value = 18e-6;
    parts->exchange = (Estimate){100e-6, 90e-6};
    send_everywhere(10e-6, 11e-6);
    ranks[5].mpi_sends = 0;
    for (setup.transport = TRANSPORT_IPC; setup.transport < TRANSPORT_KINDS; setup.transport++) {
        assert_string_equal(drawn(), "launch_bound");
        (setup.transport == TRANSPORT_IPC ? assert_last_omits : assert_last_says)("exchange=axes");
        assert_last_omits("transport=");
    }
}

TEST(resident_is_named_only_where_it_can_run) {
    const double exchanges[] = {18e-6, 9 * MS}; // the last finding is launch_bound; exchange_bound
    parts->compute.value = 18e-6;
    for (int i = 0; i < 2; i++) {
        parts->exchange.value = exchanges[i];
        setup.resident = "";
        drawn();
        assert_last_omits("resident");
        setup.resident = "schedule=resident transport=auto";
        drawn();
        assert_last_says("try schedule=resident transport=auto.");
    }
}

TEST(a_step_of_many_small_kernels_is_launch_bound) {
    parts->compute.value = parts->exchange.value = parts->step.value = 200e-6;
    assert_string_equal(drawn(), "");
    ranks[1].together.operations = 55;
    assert_string_equal(drawn(), "launch_bound");
}

TEST(every_slow_rank_is_named_with_its_host) {
    set_compute(1, 8 * MS);
    set_compute(6, 12 * MS);
    assert_string_equal(drawn(), "slow_ranks 1 6");
    assert_last_says("rank 1 on node0, rank 6 on node3");
    assert_last_says("2.0 times");
}

TEST(half_the_ranks_can_be_slow) {
    for (int rank = 0; rank < RANKS; rank += 2)
        set_compute(rank, 9 * MS);
    assert_string_equal(drawn(), "slow_ranks 0 2 4 6");
}

TEST(a_rank_that_was_fast_once_is_not_slow) {
    ranks[3].compute_seconds = 20 * MS;
    assert_string_equal(drawn(), "");
}

TEST(ranks_on_one_gpu_are_judged_together) {
    share_gpu(0, RANKS, true);
    set_compute(3, 20 * MS);
    assert_string_equal(drawn(), "");
}

TEST(a_larger_box_is_imbalance_and_no_slow_rank) {
    ranks[0].cells *= 2;
    set_compute(0, 12 * MS);
    assert_string_equal(drawn(), "load_imbalance 0");
    assert_last_says("process_grid");
}

TEST(uneven_boxes_that_take_equally_long_are_neither) {
    ranks[0].cells *= 2;
    ranks[1].cells /= 2;
    assert_string_equal(drawn(), "");
}

TEST(a_gpu_with_more_ranks_is_imbalance) {
    share_gpu(0, 2, true);
    set_compute(0, 12 * MS);
    set_compute(1, 11 * MS);
    assert_string_equal(drawn(), "load_imbalance 0 1");
    assert_last_says("every GPU");
}

TEST(one_slow_link_has_two_suspects) {
    slow_down_link(3, 4, 5 * MS);
    assert_string_equal(drawn(), "slow_links 3 4");
    assert_last_says("from rank 3 to rank 4");
    assert_last_says("cannot say which end");
}

TEST(a_suspect_that_was_not_measured_again_is_not_named) {
    slow_down_link(3, 4, 5 * MS);
    set_compute(6, 12 * MS);
    results->unconfirmed = true;
    assert_string_equal(drawn(), "");
}

TEST(other_work_is_reported_in_place_of_a_slow_host) {
    set_compute(6, 12 * MS);
    slow_down_link(5, 6, 5 * MS);
    ranks[6].queued_share = 0.5;
    ranks[6].link_doubt_seconds = 6 * MS;
    assert_string_equal(drawn(), "other_work 6");
}

TEST(a_stall_is_laid_to_the_rank_that_stood_still) {
    summary->step_p50_seconds = 6 * MS;
    summary->seconds_per_step = 60 * MS;
    FOR_EACH_RANK(rank) {
        rank->stall = (Stall){.seconds = 5, .steps = 1, .step = 42};
    }
    assert_string_equal(drawn(), "stall");
    assert_last_says("4.99 s at step 42");
    ranks[2].stall.cut_off_seconds = 4;
    assert_string_equal(drawn(), "stall 2");
    ranks[5].stall.absent_seconds = 4.9;
    assert_string_equal(drawn(), "stall 5");
}

TEST(jitter_must_cost_time) {
    summary->step = 1000;
    summary->step_p50_seconds = 6 * MS;
    summary->step_p99_seconds = 20 * MS;
    summary->seconds_per_step = 6.2 * MS;
    ranks[1].stall = (Stall){.seconds = 30 * MS, .steps = 1, .spans = 100};
    assert_string_equal(drawn(), "");
    summary->seconds_per_step = 6.8 * MS;
    assert_string_equal(drawn(), "jitter");
    ranks[1].stall.spans = 99; // too few for a 99th percentile
    assert_string_equal(drawn(), "");
    ranks[1].stall = (Stall){.seconds = 400 * MS, .steps = 1, .spans = 1000}; // mostly one pause
    assert_string_equal(drawn(), "");
}

TEST(an_exchange_that_costs_more_than_it_takes_is_noise) {
    summary->seconds_per_step = 200 * MS;
    summary->exposed_seconds = 193 * MS;
    summary->exchange_seconds = 150 * MS;
    assert_string_equal(drawn(), "");
    summary->exchange_seconds = 15 * MS;
    assert_string_equal(drawn(), "noisy_timings");
}

TEST(a_rank_that_is_slow_to_receive_is_the_culprit) {
    slow_down_link(3, 4, 5 * MS);
    slow_down_link(5, 4, 5 * MS);
    assert_string_equal(drawn(), "slow_links 4");
}

TEST(a_bad_adapter_is_laid_to_its_host_and_not_the_neighbours) {
    slow_down_link(1, 2, 5 * MS);
    slow_down_link(2, 1, 5 * MS);
    slow_down_link(3, 4, 5 * MS);
    slow_down_link(4, 3, 5 * MS);
    assert_string_equal(drawn(), "slow_links 2 3");
}

TEST(links_between_hosts_are_not_held_against_those_within_one) {
    FOR_EACH_RANK(rank) {
        for (int i = 0; i < rank->link_count; i++)
            if (ranks[rank->links[i].source].host != rank->host)
                rank->links[i].seconds = 5 * MS;
    }
    assert_string_equal(drawn(), "");
}

TEST(a_message_just_past_the_eager_limit_is_no_slow_link) {
    FOR_EACH_RANK(rank) {
        for (int i = 0; i < rank->link_count; i++)
            rank->links[i].seconds = rank->links[i].latency_seconds = 10 * MS;
    }
    slow_down_link(3, 4, 31 * MS);
    assert_string_equal(drawn(), "slow_links 3 4");
    ranks[4].links[0].bytes += 8;
    assert_string_equal(drawn(), "");
}

TEST(a_link_of_a_busy_host_has_a_higher_bar) {
    slow_down_link(3, 4, 1.25 * MS);
    assert_string_equal(drawn(), "slow_links 3 4");
    ranks[3].queued_share = 0.5;
    assert_string_equal(drawn(), "other_work 3");
}

TEST(links_in_doubt_still_tell_which_end_is_slow) {
    slow_down_link(1, 2, 5 * MS);
    slow_down_link(4, 3, 5 * MS);
    ranks[4].link_doubt_seconds = 6 * MS;
    assert_string_equal(drawn(), "slow_links 2");
}

TEST(a_larger_message_is_no_slow_link) {
    ranks[0].links[0].bytes *= 4;
    ranks[0].links[0].seconds *= 4;
    assert_string_equal(drawn(), "");
}

TEST(nothing_to_overlap_without_messages_or_with_tiny_ones) {
    parts->exchange.value = 0.01 * MS;
    assert_string_equal(drawn(), "nothing_to_overlap");
    assert_last_says("under 1%");
    summary->message_bytes = 0;
    parts->exchange.value = 9 * MS;
    assert_string_equal(drawn(), "nothing_to_overlap");
    assert_last_says("loopback=on");
}

TEST(a_step_in_one_piece_says_why) {
    summary->one_piece = true;
    ranks[1].no_interior = true;
    assert_string_equal(drawn(), "one_piece 1");
    assert_last_says("For rank 1 on ");
    setup.sweeps_whole = true;
    drawn();
    assert_last_says("use shell=on.");
    summary->trial_shell_seconds = 7 * MS;
    summary->trial_one_piece_seconds = 6 * MS;
    drawn();
    assert_last_says("6.00 ms a step, and 7.00 ms with a shell");
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank].no_interior = true;
    drawn();
    assert_last_says("no thicker than its shell");
    setup.schedule = SCHEDULE_SERIAL; // overlap would change nothing
    parts->step.value = 8 * MS;
    assert_string_equal(drawn(), "");
}

TEST(a_serial_schedule_is_told_what_overlap_gained) {
    setup.schedule = SCHEDULE_SERIAL;
    hold_messages_until_the_bulk_ends(0, RANKS);
    ranks[0].together.packed = 6 * MS;
    parts->step.value = 8 * MS;
    parts->other_schedule = (Estimate){6.1 * MS, 0};
    assert_string_equal(drawn(), "serial_schedule");
    assert_last_says("took 6.10 ms, so use that");
    setup.sweeps_whole = true;
    drawn();
    assert_last_says("schedule=overlap shell=on");
    parts->other_schedule.noise = 2 * MS;
    drawn();
    assert_last_says("too noisy");

    parts->other_schedule = (Estimate){7.9 * MS, 0};
    summary->gpus = 1;
    summary->copy_bandwidth_gbs = 30000; // so the exchange is all latency
    drawn();
    assert_last_says("no real gain");
    summary->copy_bandwidth_gbs = 2e-9 * (2 << 20) * RANKS / (0.2 * MS);
    drawn();
    assert_last_says("memory traffic");
    setup.fuse = 4; // the same bytes, in an exchange four times as long
    drawn();
    assert_last_says("no real gain");
    setup.fuse = 1;
    setup.priority = PRIORITY_EQUAL;
    drawn();
    assert_last_says("without priority=high");
    setup.priority = PRIORITY_HIGH;
    setup.transport = TRANSPORT_STAGED;
    drawn();
    assert_last_says("no real gain");
    setup.backend = BACKEND_CPU;
    drawn();
    assert_last_says("memory traffic");
    summary->emulated = true;
    drawn();
    assert_last_says("no real gain");
}

TEST(a_shared_gpu_needs_mps) {
    for (int first = 0; first < RANKS; first += 2)
        share_gpu(first, 2, first != 2);
    assert_string_equal(drawn(), "gpu_time_sliced 2 3");
    assert_last_says("scripts/with-mps");
    share_gpu(2, 2, true);
    assert_string_equal(drawn(), "");
}

TEST(an_old_driver_is_not_said_to_lack_mps) {
    share_gpu(0, 2, false);
    ranks[0].info.gpu.mps_unknown = ranks[1].info.gpu.mps_unknown = true;
    hold_messages_until_the_bulk_ends(0, RANKS);
    assert_string_equal(drawn(), "mps_unknown 0 1");
}

TEST(direct_messages_on_a_shared_gpu_get_one_finding_whenever_they_arrive) {
    share_gpu(0, RANKS, true);
    summary->direct_messages = summary->mpi_messages;
    summary->mpi_messages = 0;
    assert_string_equal(drawn(), "gpu_shared 0 1 2 3 4 5 6 7");
    hold_messages_until_the_bulk_ends(0, RANKS);
    ranks[2].together.packed = 6 * MS;
    assert_string_equal(drawn(), "gpu_shared 0 1 2 3 4 5 6 7");
}

TEST(other_work_on_a_gpu_is_reported_in_place_of_a_slow_host) {
    set_compute(6, 12 * MS);
    slow_down_link(5, 6, 5 * MS);
    assert_string_equal(drawn(), "slow_ranks 6; slow_links 5 6");
    ranks[6].gpu_taken_share = 0.5;
    ranks[6].gpu_turn_seconds = 2 * MS;
    assert_string_equal(drawn(), "other_work 6");
    assert_last_says("took the GPU of rank 6");
}

static const GpuReading SOUND = {1980, 2619, 60, 0, true, {5, 16}};

// Gives the rank an H100 in a slot that suits it, and no readings.
static GpuState *fit_h100(int rank) {
    ranks[rank].topology = (Topology){.numa_nodes = "0", .gpu_numa_distance = 10, .slot = {5, 16}};
    ranks[rank].gpu = gpu_state_unmeasured();
    ranks[rank].gpu.rating = (GpuRating){"0000:3b:00.0", {5, 16}, 1980, 700, 700};
    return &ranks[rank].gpu;
}

static void read_clock(GpuState *gpu, double mhz, uint64_t reasons) {
    GpuReading reading = SOUND;
    reading.clock_mhz = mhz;
    reading.reasons = reasons;
    gpu_state_add(gpu, &reading);
}

static void read_link(GpuState *gpu, PcieLink link, bool awake) {
    GpuReading reading = SOUND;
    reading.link = link;
    reading.awake = awake;
    gpu_state_add(gpu, &reading);
}

TEST(a_throttled_gpu_is_named_with_its_reasons) {
    GpuState *capped = fit_h100(1);
    capped->rating.power_limit_watts = 400;
    read_clock(capped, 1500, THROTTLE_POWER_CAP);
    read_clock(capped, 1980, 0);
    read_clock(fit_h100(2), 1600, THROTTLE_THERMAL);
    read_clock(fit_h100(3), 495, THROTTLE_HARDWARE | THROTTLE_POWER_BRAKE);
    read_clock(fit_h100(5), 600, THROTTLE_CLOCK_SETTING);
    read_clock(fit_h100(6), 630, THROTTLE_POWER_CAP);
    assert_string_equal(drawn(), "gpu_throttled 1 2 3 5 6");
    assert_last_says("That of rank 1 ran at 1500 of 1980 MHz in 1 of 2 readings (power_cap)");
    assert_last_says("lowered from 700 to 400 W");
}

TEST(a_sound_gpu_below_its_top_clock_is_not_throttled) {
    read_clock(fit_h100(0), 1905, THROTTLE_POWER_CAP);
    GpuState *t4 = fit_h100(1);
    t4->rating = (GpuRating){"0000:3b:00.0", {3, 16}, 1590, 70, 70};
    read_clock(t4, 585, THROTTLE_POWER_CAP);
    read_clock(fit_h100(2), 345, THROTTLE_IDLE | THROTTLE_CLOCK_SETTING);
    read_clock(fit_h100(3), 1590, THROTTLE_CLOCK_SETTING);
    read_clock(fit_h100(4), 1965, THROTTLE_THERMAL);
    read_clock(fit_h100(5), NAN, THROTTLE_THERMAL);
    // The hardware's slowdown also shows while the power state changes.
    gpu_state_add(fit_h100(6), &(GpuReading){.clock_mhz = 345, .reasons = THROTTLE_HARDWARE});
    GpuState *once = fit_h100(7);
    for (int i = 0; i < 5; i++)
        read_clock(once, i ? 1700 : 990, i ? THROTTLE_POWER_CAP : THROTTLE_HARDWARE);
    assert_string_equal(drawn(), "");
}

TEST(a_link_below_what_card_and_slot_allow_is_degraded) {
    read_link(fit_h100(4), (PcieLink){5, 8}, true);
    assert_string_equal(drawn(), "pcie_degraded 4");
    assert_last_says("It (0000:3b:00.0) ran at generation 5 x8, where card and slot allow "
                     "generation 5 x16");
    read_link(fit_h100(6), (PcieLink){3, 16}, true);
    assert_string_equal(drawn(), "pcie_degraded 4 6");
}

TEST(an_idle_link_or_a_lesser_slot_is_not_degraded) {
    read_link(fit_h100(0), (PcieLink){1, 16}, false);
    read_link(fit_h100(1), (PcieLink){5, 16}, true);
    read_link(&ranks[1].gpu, (PcieLink){1, 8}, true);
    read_link(fit_h100(2), (PcieLink){4, 8}, true);
    ranks[2].topology.slot = (PcieLink){4, 8};
    read_link(fit_h100(3), (PcieLink){4, 8}, true);
    ranks[3].topology.slot = (PcieLink){0};
    read_link(fit_h100(4), (PcieLink){4, 16}, true);
    ranks[4].gpu.rating.max_link.generation = 4;
    read_link(fit_h100(5), (PcieLink){0, 16}, true);
    assert_string_equal(drawn(), "");
}

TEST(a_slot_that_is_less_than_its_link_is_made_up) {
    read_link(fit_h100(0), (PcieLink){4, 16}, true);
    ranks[0].topology.slot = (PcieLink){1, 1};
    read_link(fit_h100(1), (PcieLink){5, 8}, true);
    ranks[1].topology.slot = (PcieLink){4, 16};
    assert_string_equal(drawn(), "");
    assert_int_equal(best_pcie_link(&ranks[0]).width, 16);
}

TEST(only_another_socket_is_far_from_the_gpu) {
    ranks[0].topology.gpu_numa_distance = 10;
    ranks[1].topology.gpu_numa_distance = 12;
    ranks[3].topology = (Topology){.numa_nodes = "0", .gpu_numa_node = 1, .gpu_numa_distance = 21};
    assert_string_equal(drawn(), "far_from_gpu 3");
    assert_last_says("rank 3 on node1. It is on NUMA node 1, and the cores on 0,");
}

TEST(device_buffers_slower_than_staging) {
    summary->trial_mpi_seconds = 28 * MS;
    assert_string_equal(drawn(), ""); // staging was not chosen
    setup.transport = TRANSPORT_STAGED;
    assert_string_equal(drawn(), "device_mpi_slow");
    assert_last_says("4.0 times");
    setup.backend = BACKEND_CPU;
    assert_string_equal(drawn(), "");
}

TEST(shared_cores_are_named_and_excuse_some_spread) {
    FOR_EACH_RANK(rank) {
        rank->info.shares_cores = rank->host == 1;
    }
    set_compute(2, 12 * MS);
    slow_down_link(2, 3, 5 * MS);
    assert_string_equal(drawn(), "cores_oversubscribed 2 3");
}

TEST(a_long_list_of_ranks_is_shortened_in_the_text_only) {
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank].host = rank;
        ranks[rank].info.shares_cores = true;
    }
    assert_string_equal(drawn(), "cores_oversubscribed 0 1 2 3 4 5 6 7");
    assert_last_says("and 4 more");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_healthy_run_has_no_finding),
        CASE(what_was_not_measured_supports_no_finding),
        CASE(a_queued_boundary_is_blamed_rather_than_its_late_messages),
        CASE(a_pack_that_waits_for_a_late_neighbour_is_not_queued),
        CASE(a_boundary_that_is_only_long_is_not_queued),
        CASE(the_order_of_tiny_kernels_means_nothing),
        CASE(messages_that_wait_for_the_bulk_are_late),
        CASE(messages_from_a_late_neighbour_are_not_late),
        CASE(messages_that_take_as_long_alone_are_not_late),
        CASE(a_long_exchange_must_exceed_the_noise),
        CASE(reductions_bound_a_step_only_by_what_they_add_beyond_the_noise),
        CASE(fuse_is_named_only_as_far_as_the_boxes_allow),
        CASE(a_bulk_of_a_few_launches_is_launch_bound),
        CASE(axes_is_named_only_where_the_number_of_sends_is_the_limit),
        CASE(each_direct_message_is_a_send_except_with_ipc),
        CASE(resident_is_named_only_where_it_can_run),
        CASE(a_step_of_many_small_kernels_is_launch_bound),
        CASE(every_slow_rank_is_named_with_its_host),
        CASE(half_the_ranks_can_be_slow),
        CASE(a_rank_that_was_fast_once_is_not_slow),
        CASE(ranks_on_one_gpu_are_judged_together),
        CASE(a_larger_box_is_imbalance_and_no_slow_rank),
        CASE(uneven_boxes_that_take_equally_long_are_neither),
        CASE(a_gpu_with_more_ranks_is_imbalance),
        CASE(one_slow_link_has_two_suspects),
        CASE(a_suspect_that_was_not_measured_again_is_not_named),
        CASE(other_work_is_reported_in_place_of_a_slow_host),
        CASE(a_stall_is_laid_to_the_rank_that_stood_still),
        CASE(jitter_must_cost_time),
        CASE(an_exchange_that_costs_more_than_it_takes_is_noise),
        CASE(a_rank_that_is_slow_to_receive_is_the_culprit),
        CASE(a_bad_adapter_is_laid_to_its_host_and_not_the_neighbours),
        CASE(links_between_hosts_are_not_held_against_those_within_one),
        CASE(a_message_just_past_the_eager_limit_is_no_slow_link),
        CASE(a_link_of_a_busy_host_has_a_higher_bar),
        CASE(links_in_doubt_still_tell_which_end_is_slow),
        CASE(a_larger_message_is_no_slow_link),
        CASE(nothing_to_overlap_without_messages_or_with_tiny_ones),
        CASE(a_step_in_one_piece_says_why),
        CASE(a_serial_schedule_is_told_what_overlap_gained),
        CASE(a_shared_gpu_needs_mps),
        CASE(an_old_driver_is_not_said_to_lack_mps),
        CASE(direct_messages_on_a_shared_gpu_get_one_finding_whenever_they_arrive),
        CASE(other_work_on_a_gpu_is_reported_in_place_of_a_slow_host),
        CASE(a_throttled_gpu_is_named_with_its_reasons),
        CASE(a_sound_gpu_below_its_top_clock_is_not_throttled),
        CASE(a_link_below_what_card_and_slot_allow_is_degraded),
        CASE(an_idle_link_or_a_lesser_slot_is_not_degraded),
        CASE(a_slot_that_is_less_than_its_link_is_made_up),
        CASE(only_another_socket_is_far_from_the_gpu),
        CASE(device_buffers_slower_than_staging),
        CASE(shared_cores_are_named_and_excuse_some_spread),
        CASE(a_long_list_of_ranks_is_shortened_in_the_text_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
