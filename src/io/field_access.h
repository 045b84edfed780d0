#pragma once

#include "physics/cg_state.h"
#include "physics/formula.h"
#include "util/comm.h"

#include <string.h>

// The most that moves between memory and a file at once. It bounds the memory that I/O takes, and
// keeps every transfer far below the 2 GiB that MPI can count.
enum { TRANSFER_BYTES = 32 << 20 };

// What a restart needs beside the fields.
typedef struct {
    uint64_t checksum; // of the fields after the variables, and of `cg`
    CgState cg;
} SavedState;

// What `cg` adds to that checksum.
static inline uint64_t cg_numbers_checksum(const CgState *cg) {
    uint64_t bits[sizeof *cg / sizeof(uint64_t)], checksum = 0;
    memcpy(bits, cg, sizeof bits);
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        if (bits[i] || i < CG_NUMBERS_IN_EVERY_FILE)
            checksum += formula_cell_hash(i, bits[i]);
    return checksum;
}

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
