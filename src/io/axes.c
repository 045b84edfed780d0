// The attributes are those of HDF5's Dimension Scale Specification. H5DSattach_scale() writes the
// same, but is in a second library that not every installation has.
#include "io/contents.h"

#include "util/text.h"

#include <stdlib.h>
#include <string.h>

static const char *const PATHS[AXES] = {"/x", "/y", "/z"};

void axes_list(Arrays *arrays, const int64_t grid[AXES]) {
    const Comm *comm = arrays->comm;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t share = divide_up(grid[axis], comm->ranks),
                      first = smaller(share * comm->rank, grid[axis]),
                      count = smaller(share, grid[axis] - first);
        double *centres =
            arrays_add_rows(arrays, PATHS[axis], H5_CHECK(H5Tcopy(H5T_NATIVE_DOUBLE)), 1, count, 1);
        for (int64_t i = 0; i < count; i++)
            centres[i] = (double)(first + i) + 0.5;
    }
}

bool axes_are_intact(hid_t file, const int64_t grid[AXES]) {
    bool intact = true;
    for (int axis = 0; intact && axis < AXES; axis++) {
        const hid_t scale = H5Dopen2(file, PATHS[axis], H5P_DEFAULT);
        if (scale < 0)
            continue;
        double *centres = allocate((size_t)grid[axis], sizeof *centres);
        intact = h5_has_size(scale, 1, &grid[axis]) &&
                 H5Dread(scale, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, centres) >= 0;
        for (int64_t i = 0; intact && i < grid[axis]; i++)
            intact = centres[i] == (double)i + 0.5;
        free(centres);
        H5_CHECK(H5Dclose(scale));
    }
    return intact;
}

static hobj_ref_t reference_to(hid_t file, const char *path) {
    hobj_ref_t reference;
    H5_CHECK(H5Rcreate(&reference, file, path, H5R_OBJECT, -1));
    return reference;
}

static void put_ascii(hid_t object, const char *name, const char *text) {
    const hid_t type = h5_text_type(strlen(text) + 1);
    H5_CHECK(H5Tset_cset(type, H5T_CSET_ASCII));
    h5_put(object, name, type, 0, text);
    H5_CHECK(H5Tclose(type));
}

static void describe_scale(hid_t file, int axis, int variables) {
    H5ScaleUse uses[MAX_VARIABLES];
    memset(uses, 0, sizeof uses); // the padding is stored too
    for (int variable = 0; variable < variables; variable++) {
        uses[variable].dataset = reference_to(file, text_format(FIELD_PATH, variable).text);
        uses[variable].dimension = AXES - 1 - axis;
    }
    const hid_t type = h5_scale_use_type();
    const hid_t scale = H5_CHECK(H5Dopen2(file, PATHS[axis], H5P_DEFAULT));
    put_ascii(scale, "CLASS", "DIMENSION_SCALE");
    put_ascii(scale, "NAME", PATHS[axis] + 1);
    h5_put(scale, "REFERENCE_LIST", type, (hsize_t)variables, uses);
    H5_CHECK(H5Dclose(scale));
    H5_CHECK(H5Tclose(type));
}

void axes_attach(hid_t file, int variables) {
    hobj_ref_t scales[AXES];
    hvl_t lists[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        describe_scale(file, axis, variables);
        scales[axis] = reference_to(file, PATHS[axis]);
        lists[AXES - 1 - axis] = (hvl_t){1, &scales[axis]};
    }
    const hid_t type = H5_CHECK(H5Tvlen_create(H5T_STD_REF_OBJ));
    for (int variable = 0; variable < variables; variable++) {
        const hid_t field =
            H5_CHECK(H5Dopen2(file, text_format(FIELD_PATH, variable).text, H5P_DEFAULT));
        h5_put(field, "DIMENSION_LIST", type, AXES, lists);
        H5_CHECK(H5Dclose(field));
    }
    H5_CHECK(H5Tclose(type));
}
