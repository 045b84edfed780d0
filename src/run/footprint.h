// The memory that a run needs, known before any is allocated.
#pragma once

#include "exchange/plan.h"
#include "run/machine.h"

// Fields travel to and from the host through a buffer of at most this size.
enum { STAGING_BYTES = 16 << 20 };

// Collective. Refuses a problem that would not fit the GPUs or hosts that the ranks share.
bool footprint_fits(const Config *config, const Machine *machine, const HaloPlan *plan,
                    Error *error);
