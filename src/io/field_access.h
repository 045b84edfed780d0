#pragma once

#include "base/box.h"

// How files reach a rank's cells, wherever they live. `box` is in global cells and inside `owned`;
// `values` is host memory, [z][y][x], in the run's precision.
typedef struct FieldAccess FieldAccess;
struct FieldAccess {
    void *context;
    Box owned;
    void (*read)(const FieldAccess *field, int variable, Box box, void *values);
    void (*write)(const FieldAccess *field, int variable, Box box, const void *values);
    uint64_t (*checksum)(const FieldAccess *field); // collective; of the global field
};
