#pragma once

#include "physics/saved_state.h"
#include "util/comm.h"

// The most that moves between memory and a file at once. It bounds the memory that I/O takes, and
// keeps every transfer far below the 2 GiB that MPI can count.
enum { TRANSFER_BYTES = 32 << 20 };

// How files reach a rank's cells, wherever they live. `box` is in global cells and inside `owned`;
// `values` is host memory, [z][y][x], in the run's precision. Fields are numbered as in
// config_stored_path().
typedef struct FieldAccess FieldAccess;
struct FieldAccess {
    void *context;
    const Comm *comm;
    Box owned;
    void (*read)(const FieldAccess *field, int variable, Box box, void *values);
    void (*write)(const FieldAccess *field, int variable, Box box, const void *values);
    uint64_t (*checksum)(const FieldAccess *field); // collective; of the global variables
    // Collective. The second is false if the fields that were written do not match that state.
    SavedState (*save_state)(const FieldAccess *field);
    bool (*restore_state)(const FieldAccess *field, const SavedState *state);
};
