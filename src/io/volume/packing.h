// What a dataset's stored numbers mean, by the CF conventions: how they are packed, and which of
// them stand for missing data. Nothing here is collective. An error's text follows the dataset's
// name.
#pragma once

#include "io/h5.h"
#include "util/text.h"

enum { MOST_MARKS = 64 };

typedef struct {
    bool real, is_signed;
    size_t bytes;
} NumberType;

// A stored number that stands for missing data.
typedef struct {
    double value;
    bool single; // it or the data is float32, so they are compared as that
    enum { MARK_FILL_VALUE, MARK_MISSING_VALUE, MARK_NETCDF_FILL, MARK_HDF5_FILL } kind;
} Mark;

// Holds no pointers, so it can be broadcast.
typedef struct {
    NumberType stored;
    double span;      // 2^bits if `_Unsigned` changes the integers' sign, and otherwise 0
    bool to_unsigned; // which way it does
    bool scaled;      // value = stored x scale + offset
    bool single;      // with each operation rounded to float32
    double scale, offset;
    double valid_min, valid_max;
    bool valid_may_be_unpacked; // real bounds on packed integers, as older files have them
    int mark_count;
    Mark marks[MOST_MARKS];
} Packing;

// Refuses a dataset that holds anything but integers, reals or booleans.
bool packing_read(hid_t dataset, Packing *packing, Error *error);

// HDF5 copies a virtual dataset's numbers from its sources, and ignores their attributes. This
// takes over a source's marks, and refuses a source that is packed in another way or does not fit
// its type.
bool packing_include(Packing *packing, const Packing *source, Error *error);

// Turns stored numbers into values, in place. Returns `count`, or the index of the first that is
// missing or not finite, with `what` saying which.
int64_t packing_unpack(const Packing *packing, double *values, int64_t count, Phrase *what);
