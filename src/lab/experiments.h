// Each experiment chooses its cases, has kernels/lab measure them, and says what the numbers show.
#pragma once

#include "lab/isolate.h"
#include "lab/measure.h"
#include "lab/result.h"

// Factors from seconds.
#define IN_MS 1e3
#define IN_US 1e6

static inline double percent_of_bulk(PriorityTimes times) {
    return 100 * times.pack_end / times.bulk_end;
}

bool priority_run(const LabGpu *gpu, LabResult *result, Error *error);
bool reserve_run(const LabGpu *gpu, LabResult *result, Error *error);
bool first_start_run(const LabGpu *gpu, LabResult *result, Error *error);
bool launch_order_run(const LabGpu *gpu, LabResult *result, Error *error);
bool threads_run(const LabGpu *gpu, LabResult *result, Error *error);
bool queue_depth_run(const LabGpu *gpu, LabResult *result, Error *error);
