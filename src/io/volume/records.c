#include "io/volume/records.h"

#include "util/error.h"

#include <stdlib.h>

// Closes `type`. The values are to be freed; NULL if the attribute is missing or of another type.
static void *read_list(hid_t object, const char *name, hid_t type, size_t *count) {
    const hid_t attribute = H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : -1;
    void *values = NULL;
    if (attribute >= 0) {
        const hid_t space = H5_CHECK(H5Aget_space(attribute));
        *count = (size_t)H5_CHECK(H5Sget_simple_extent_npoints(space));
        values = allocate(*count, H5Tget_size(type));
        if (H5Aread(attribute, type, values) < 0) {
            free(values);
            values = NULL;
        }
        H5_CHECK(H5Sclose(space));
        H5_CHECK(H5Aclose(attribute));
    }
    H5_CHECK(H5Tclose(type));
    *count = values ? *count : 0;
    return values;
}

// Negative if the reference leads to no dataset, as after a copy to another file.
static hid_t follow(hid_t from, const hobj_ref_t *reference) {
    const hid_t object = H5Rdereference2(from, H5P_DEFAULT, H5R_OBJECT, reference);
    if (object < 0 || H5Iget_type(object) == H5I_DATASET)
        return object;
    H5_CHECK(H5Oclose(object));
    return -1;
}

static hsize_t unlimited_length(hid_t dataset, int axis) {
    hsize_t shape[H5S_MAX_RANK], most[H5S_MAX_RANK];
    const hid_t space = H5_CHECK(H5Dget_space(dataset));
    const int dimensions = (int)H5_CHECK(H5Sget_simple_extent_dims(space, shape, most));
    H5_CHECK(H5Sclose(space));
    return axis >= 0 && axis < dimensions && most[axis] == H5S_UNLIMITED ? shape[axis] : 0;
}

static hsize_t longest_on(hid_t scale) {
    size_t count = 0;
    H5ScaleUse *uses = read_list(scale, "REFERENCE_LIST", h5_scale_use_type(), &count);
    hsize_t longest = unlimited_length(scale, 0);
    for (size_t i = 0; i < count; i++) {
        const hid_t variable = follow(scale, &uses[i].dataset);
        if (variable < 0)
            continue;
        const hsize_t length = unlimited_length(variable, uses[i].dimension);
        longest = length > longest ? length : longest;
        H5_CHECK(H5Dclose(variable));
    }
    free(uses);
    return longest;
}

hsize_t records_along(hid_t dataset, int axis) {
    if (!unlimited_length(dataset, axis))
        return 0;
    size_t count = 0;
    hvl_t *scales =
        read_list(dataset, "DIMENSION_LIST", H5_CHECK(H5Tvlen_create(H5T_STD_REF_OBJ)), &count);
    const hid_t scale =
        (size_t)axis < count && scales[axis].len ? follow(dataset, scales[axis].p) : -1;
    for (size_t i = 0; i < count; i++)
        free(scales[i].p);
    free(scales);
    if (scale < 0)
        return 0;
    const hsize_t records = longest_on(scale);
    H5_CHECK(H5Dclose(scale));
    return records;
}
