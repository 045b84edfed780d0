// Each experiment chooses its cases, has kernels/lab measure them, and says what the numbers show.
#pragma once

#include "lab/result.h"

// Factors from seconds.
#define IN_MS 1e3
#define IN_US 1e6

static inline double percent_of_bulk(PriorityTimes times) {
    return 100 * times.pack_end / times.bulk_end;
}

// CUDA reads its environment once, when a process first uses it, and a GPU in exclusive mode admits
// one process. So halolab itself never touches the GPU: each experiment gets a process of its own.
//
// Calls measure(data) in a new process, and brings back what it wrote to those bytes. They may
// point to constants. Fails if that process calls fatal(), dies, or takes more than a minute.
bool isolate(void (*measure)(void *data), void *data, size_t bytes, Error *error);

void priority_run(LabResult *result);
void reserve_run(LabResult *result);
void first_start_run(LabResult *result);
void launch_order_run(LabResult *result);
void threads_run(LabResult *result);
void queue_depth_run(LabResult *result);
