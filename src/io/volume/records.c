// The length of a netCDF-4 file's unlimited dimension, which no single dataset records.
#include "io/volume/labels.h"

#include <stdlib.h>

// 0 if the axis is not unlimited.
static hsize_t unlimited_length(hid_t dataset, int axis) {
    hsize_t shape[H5S_MAX_RANK], most[H5S_MAX_RANK];
    const hid_t space = H5_CHECK(H5Dget_space(dataset));
    const int dimensions = (int)H5_CHECK(H5Sget_simple_extent_dims(space, shape, most));
    H5_CHECK(H5Sclose(space));
    return axis >= 0 && axis < dimensions && most[axis] == H5S_UNLIMITED ? shape[axis] : 0;
}

// That of the longest variable along the scale's dimension, as far as they can be read.
static hsize_t longest_on(hid_t scale) {
    H5Attribute list;
    Error ignored;
    (void)h5_open_attribute(scale, "REFERENCE_LIST", &list, &ignored);
    H5ScaleUse *uses = allocate((size_t)list.count, sizeof *uses);
    const hid_t type = h5_scale_use_type();
    const bool read = list.count && H5Aread(list.id, type, uses) >= 0;
    hsize_t longest = unlimited_length(scale, 0);
    for (int64_t i = 0; read && i < list.count; i++) {
        const hid_t variable = h5_follow(scale, &uses[i].dataset);
        const hsize_t length = variable < 0 ? 0 : unlimited_length(variable, uses[i].dimension);
        longest = length > longest ? length : longest;
        h5_close(variable);
    }
    free(uses);
    H5_CHECK(H5Tclose(type));
    h5_close(list.id);
    return longest;
}

bool labels_check_records(hid_t dataset, const Labels *labels, Error *error) {
    for (int i = 0; i < labels->count; i++) {
        const hid_t scale = labels->of[i].scale;
        const hsize_t records = scale >= 0 && unlimited_length(dataset, i) ? longest_on(scale) : 0;
        if (records > labels->length[i])
            return error_set(error, STATUS_BAD_INPUT,
                             "was never written beyond %llu of the %llu records of its axis %d",
                             (unsigned long long)labels->length[i], (unsigned long long)records, i);
    }
    return true;
}
