// Ranges matter only to a profiler.
#pragma once

static inline int nvtxRangePushA(const char *name) {
    (void)name;
    return 0;
}

static inline int nvtxRangePop(void) {
    return 0;
}

#define nvtxRangePush nvtxRangePushA
