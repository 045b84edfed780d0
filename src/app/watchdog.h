// Names the silent ranks and ends the job, once no rank has made progress for `peer_timeout`.
//
// A rank that waits cannot tell whether its neighbour is at fault or is waiting too. So ranks that
// wait for long pass heartbeats around, and the silent ones are those whose heartbeat is missing.
// A healthy run sends nothing.
#pragma once

#include "config/config.h"
#include "halo/engine.h"

// Collective. A process has one watchdog.
void watchdog_start(const Comm *comm, const Config *config);
void watchdog_stop(void);

// The engine whose device must be released before the job is ended. NULL: none.
void watchdog_guard(Engine *engine);

// A rank that is inside HDF5 cannot answer, and a slow disk is not a silent rank. So while so
// many bytes are read or written, only an alarm is kept.
void watchdog_pause(int64_t file_bytes);
void watchdog_resume(void);

// Sets the alarm until watchdog_resume(), for calls that may block in a library.
void watchdog_enter_library(const char *what);

// The longest that this rank has waited while it heard from at most half of the ranks.
double watchdog_cut_off_seconds(void);
