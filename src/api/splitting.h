// Whether halo_step splits the caller's kernel into shell and interior. Now and then a trial takes
// some of the caller's steps each way, and times them with events, so nothing waits for it. All
// ranks try the same way in the same step. They need not come to the same choice, since both ways
// send the same messages.
#pragma once

#include "device/device.h"

enum { TRIAL_STEPS = 16 };

typedef struct {
    Device *device;
    bool one_piece, settled;
    int64_t step, trial_start;
    Event *begin[TRIAL_STEPS], *end[TRIAL_STEPS];
} Splitting;

void splitting_create(Splitting *splitting, Device *device);
void splitting_free(Splitting *splitting);
void splitting_settle(Splitting *splitting, bool one_piece); // there are no more trials

// Around each step, on the caller's lane. The first says whether to take it in one piece.
bool splitting_begin_step(Splitting *splitting);
void splitting_end_step(Splitting *splitting);
