// What a file says of each dimension of a dataset, as netCDF-4, h5py and the CF conventions write
// it. Nothing here is collective. An error's text follows the dataset's name.
#pragma once

#include "io/h5.h"
#include "util/text.h"

enum { LABEL_TIME = AXES, LABEL_NONE };

typedef struct {
    char name[64]; // empty if it has none
    int axis;      // AXIS_X, AXIS_Y, AXIS_Z, LABEL_TIME or LABEL_NONE
    int upward;    // 1 for a height, -1 for a depth, 0 if that is not said
    hid_t scale;   // the dataset of its coordinates; negative if there is none
} Label;

// In HDF5's order.
typedef struct {
    int count;
    hsize_t length[H5S_MAX_RANK];
    Label of[H5S_MAX_RANK];
} Labels;

// Refuses labels that contradict each other or are lost. Close them whether or not this succeeds.
bool labels_read(hid_t dataset, Labels *labels, Error *error);
void labels_close(Labels *labels);

// As if the file said nothing.
Labels labels_blank(hid_t dataset);

// The names, such as "(time, x, ?, z)". Empty if there are none.
Phrase labels_text(const Labels *labels);

// Finds the dimensions that are x, y and z. Refuses where that would be a guess. In labels_order.c.
bool labels_order(const Labels *labels, int dimension[AXES], Error *error);

// A writer that was interrupted leaves some variables shorter than their dimension. Refuses such a
// one. In records.c.
bool labels_check_records(hid_t dataset, const Labels *labels, Error *error);

// Refuses two dimensions of one length whose coordinates put a cell in different places. The
// error's text stands alone. In labels_agree.c.
bool labels_agree(const Label *a, const Label *b, int64_t length, Error *error);
