#include "api/splitting.h"

#include "analysis/statistics.h"
#include "halo/needs.h"

// A trial changes ways after each run of steps, the first of which still pays for the change.
enum { RUN_STEPS = 4 };

// Each trial starts this many times later than the one before ended, so that together they cost
// next to nothing, and yet correct a choice that was made while the program warmed up.
enum { BACK_OFF = 16 };

void splitting_create(Splitting *splitting, Device *device) {
    *splitting = (Splitting){.device = device};
    for (int step = 0; step < TRIAL_STEPS; step++) {
        splitting->begin[step] = device->event_create(device, true);
        splitting->end[step] = device->event_create(device, true);
    }
}

void splitting_free(Splitting *splitting) {
    Device *device = splitting->device;
    for (int step = 0; step < TRIAL_STEPS; step++) {
        device->event_free(device, splitting->begin[step]);
        device->event_free(device, splitting->end[step]);
    }
}

void splitting_settle(Splitting *splitting, bool one_piece) {
    splitting->one_piece = one_piece;
    splitting->settled = true;
}

static bool tries_one_piece(int64_t step) {
    return step / RUN_STEPS % 2;
}

static double median_seconds(const Splitting *splitting, bool one_piece) {
    Device *device = splitting->device;
    double seconds[TRIAL_STEPS];
    int count = 0;
    for (int step = 0; step < TRIAL_STEPS; step++)
        if (step % RUN_STEPS && tries_one_piece(step) == one_piece)
            seconds[count++] =
                device->seconds_between(device, splitting->begin[step], splitting->end[step]);
    return statistics_median(seconds, count);
}

static bool trial_has_ended(const Splitting *splitting) {
    Device *device = splitting->device;
    bool ended = true;
    for (int step = TRIAL_STEPS - 1; ended && step >= 0; step--)
        ended = device->reached(device, splitting->begin[step]) &&
                device->reached(device, splitting->end[step]);
    return ended;
}

// The number of this step within a trial; negative if there is none.
static int64_t step_in_trial(const Splitting *splitting) {
    const int64_t step = splitting->step - splitting->trial_start;
    return splitting->settled || step >= TRIAL_STEPS ? -1 : step;
}

bool splitting_begin_step(Splitting *splitting) {
    const int64_t trial_end = splitting->trial_start + TRIAL_STEPS, step = step_in_trial(splitting);
    if (step >= 0) {
        splitting->device->record(splitting->device, LANE_CALLER, splitting->begin[step]);
        return tries_one_piece(step);
    }
    if (!splitting->settled && splitting->step >= trial_end && trial_has_ended(splitting)) {
        splitting->one_piece =
            one_piece_wins(median_seconds(splitting, true), median_seconds(splitting, false));
        splitting->trial_start = BACK_OFF * trial_end;
    }
    return splitting->one_piece;
}

void splitting_end_step(Splitting *splitting) {
    const int64_t step = step_in_trial(splitting);
    if (step >= 0)
        splitting->device->record(splitting->device, LANE_CALLER, splitting->end[step]);
    splitting->step++;
}
