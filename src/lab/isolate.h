// CUDA reads its environment once, when a process first uses it, and a GPU in exclusive mode admits
// one process. So halolab itself never touches the GPU: each measurement gets a process of its own.
#pragma once

#include "util/error.h"

// Calls measure(data) in a new process, and brings back what it wrote to those bytes.
// Fails if that process does, or takes more than a minute.
bool isolate(void (*measure)(void *data), void *data, size_t bytes, Error *error);
