// The few HDF5 idioms that every reader and writer here shares. Nothing in it is collective.
#pragma once

#include "grid/box.h"
#include "util/error.h"
#include "util/value.h"

#include <hdf5.h>

#ifdef H5_HAVE_PARALLEL
#define H5_IS_PARALLEL true
#else
#define H5_IS_PARALLEL false
#endif

// Call before any other HDF5 function.
void h5_start(void);
const char *h5_version(void); // such as "1.14.6 (parallel)"

// Passes the call's result on, or ends the job through fatal(). After a failed write the library
// cannot even close the file safely, so there is nothing to return to.
#define H5_CHECK(call) h5_check((call), #call)
hid_t h5_check(hid_t result, const char *call);

// Why the latest HDF5 call failed, in one line. The next HDF5 call forgets it.
const char *h5_reason(void);

// The usual size of a stripe. A dataset many times as large starts on a multiple of it.
enum { ALIGNMENT_BYTES = 1 << 20 };

// To read. Negative if it cannot be opened. Calls h5_start().
hid_t h5_open_file(const char *path);

// Closes any object that was opened to be read. Does nothing if that failed, and `id` is negative.
void h5_close(hid_t id);

hid_t h5_create_file(const char *path);
hid_t h5_create_group(hid_t parent, const char *name);
hid_t h5_text_type(size_t bytes); // UTF-8; H5T_VARIABLE or a fixed length

// Sizes and boxes are in x, y, z order; fewer than three dimensions leave out z, then y.
// The dataset's place in the file is fixed at once, so that writing it changes no metadata.
hid_t h5_create_dataset(hid_t parent, const char *name, hid_t type, int dimensions,
                        const int64_t size[AXES]);

// A table is a compound dataset whose columns are members of an array of structs.
typedef struct {
    const char *name; // NULL ends a list of columns
    size_t offset, bytes;
    enum { COLUMN_FLAG, COLUMN_INT, COLUMN_INT64, COLUMN_REAL, COLUMN_TRIPLE, COLUMN_TEXT } kind;
} H5Column;

// A column takes its type from the struct's member, so the two cannot drift apart.
// clang-format off
#define MEMBER(Row, member) (((Row *)0)->member)
#define COLUMN_AS(name, Row, member) \
    {name, offsetof(Row, member), sizeof MEMBER(Row, member), \
     _Generic(MEMBER(Row, member), bool: COLUMN_FLAG, int: COLUMN_INT, int64_t: COLUMN_INT64, \
              double: COLUMN_REAL, int64_t *: COLUMN_TRIPLE, char *: COLUMN_TEXT)}
#define COLUMN(Row, member) COLUMN_AS(#member, Row, member)
// clang-format on

hid_t h5_row_type(const H5Column *columns);

// Copies structs to zeroed memory, leaving out padding and whatever follows the end of a text.
void h5_pack_rows(const H5Column *columns, const void *rows, int64_t count, size_t stride,
                  char *packed);

// In HDF5's order, with x last. Returns the number of dimensions.
int h5_shape(hid_t dataset, hsize_t shape[H5S_MAX_RANK]);
bool h5_has_size(hid_t dataset, int dimensions, const int64_t *size);

// Boxes of a dataset, and the packed memory that goes with them. There may be none, but none is
// empty.
typedef struct {
    hid_t memory, file;
} H5Selection;

// `dimension` says which of the dataset's dimensions are x, y and z. NULL: the last three,
// reversed.
H5Selection h5_select(hid_t dataset, const int *dimension, const Box *boxes, int box_count);
void h5_deselect(H5Selection selection);

// Lets HDF5 read what h5py writes with compression="lzf". In lzf_filter.c.
enum { LZF_FILTER = 32000 };
void lzf_filter_register(void);

// Attributes. A count of 0 makes a scalar.
void h5_put(hid_t object, const char *name, hid_t type, hsize_t count, const void *value);
void h5_put_text(hid_t object, const char *name, const char *text);
void h5_put_integer(hid_t object, const char *name, int64_t value);
void h5_put_value(hid_t object, const char *name, Value value); // NaN if absent

typedef struct {
    hid_t id;      // negative if there is no such attribute
    int64_t count; // of its values
} H5Attribute;

// Here and below, `name` may be GROUP/NAME. Refuses damaged attributes, in words that follow the
// object's name.
bool h5_open_attribute(hid_t object, const char *name, H5Attribute *attribute, Error *error);

// False unless the attribute holds one value that converts to what is asked for.
bool h5_get(hid_t object, const char *name, hid_t type, void *value);
bool h5_get_text(hid_t object, const char *name, char *text, size_t size);

// An entry of a dimension scale's REFERENCE_LIST. Close the type after use.
typedef struct {
    hobj_ref_t dataset;
    int dimension;
} H5ScaleUse;
hid_t h5_scale_use_type(void);

// Opens a dataset. Negative if the reference leads to none, as after a copy to another file.
hid_t h5_follow(hid_t from, const hobj_ref_t *reference);
