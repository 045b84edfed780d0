// Lets a caller cut short work that can be left out, such as a measurement.
#pragma once

#include <stdbool.h>

typedef struct Permit Permit;
struct Permit {
    bool (*allows)(Permit *permit);
};

// Collective. Ask before each part of the work: all ranks get one answer. NULL allows everything.
static inline bool permit_allows(Permit *permit) {
    return !permit || permit->allows(permit);
}
