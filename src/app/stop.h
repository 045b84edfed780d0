// Stops every rank at the same step, on SIGUSR1, SIGTERM or `time_limit`.
#pragma once

#include "halo/engine.h"

// From here on the signals ask for a stop, and `time_limit` counts. `stop_ignore` undoes it.
void stop_listen(void);
void stop_ignore(void);

typedef struct {
    Engine *engine;
    double time_limit, reserve; // `reserve`: the seconds that ending the run should take
    int64_t calls_left, calls_between;
    double voted_at;
    const char *reason; // NULL while the run goes on
} Stop;

Stop stop_create(Engine *engine, double time_limit, double reserve);

// Collective: call once per batch. The ranks vote only some twenty times a second.
bool stop_requested(Stop *stop);

// Collective. Votes now, after a pause in the steps. A stop, once agreed, stands.
void stop_resume(Stop *stop);
