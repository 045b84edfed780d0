#include "io/h5.h"

#include "io/staged_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { REASON_BYTES = 256 };

void h5_start(void) {
    static bool started;
    if (started)
        return;
    started = true;
    // No file changes once it has its final name, so locks could only fail: where the file system
    // has none, or while another program holds the file open.
    if (setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1) != 0)
        fatal("setenv failed");
    (void)H5dont_atexit(); // its exit handler crashes on a file that could not be written
    H5_CHECK(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
}

// Keeps the innermost cause. For a failed system call, keeps only the strerror() text in it.
static herr_t note_reason(unsigned depth, const H5E_error2_t *entry, void *reason) {
    static const char QUOTE[] = "error message = '";
    if (depth > 0 || !entry->desc)
        return 0;
    const char *quoted = strstr(entry->desc, QUOTE);
    const char *text = quoted ? quoted + strlen(QUOTE) : entry->desc;
    snprintf(reason, REASON_BYTES, "%.*s", (int)strcspn(text, quoted ? "'" : "\n"), text);
    return 0;
}

const char *h5_reason(void) {
    static char reason[REASON_BYTES];
    reason[0] = '\0';
    if (H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_reason, reason) < 0 || !reason[0])
        return "no reason given";
    return reason;
}

hid_t h5_check(hid_t result, const char *call) {
    if (result >= 0)
        return result;
    const char *reason = h5_reason();
    staged_file_discard_all();
    fatal("%.*s failed: %s", (int)strcspn(call, "("), call, reason);
}

hid_t h5_open_file(const char *path) {
    h5_start();
    return H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
}

void h5_close(hid_t id) {
    if (id >= 0)
        H5_CHECK(H5Idec_ref(id));
}

hid_t h5_create_file(const char *path) {
    const hid_t access = H5_CHECK(H5Pcreate(H5P_FILE_ACCESS));
    // The 1.8 layout is the oldest that guards its metadata with checksums.
#if H5_VERSION_GE(1, 10, 2)
    H5_CHECK(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
#endif
    H5_CHECK(H5Pset_alignment(access, (hsize_t)8 * ALIGNMENT_BYTES, ALIGNMENT_BYTES));
    const hid_t file = H5_CHECK(H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    H5_CHECK(H5Pclose(access));
    return file;
}

hid_t h5_create_group(hid_t parent, const char *name) {
    return H5_CHECK(H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

hid_t h5_text_type(size_t bytes) {
    const hid_t type = H5_CHECK(H5Tcopy(H5T_C_S1));
    H5_CHECK(H5Tset_size(type, bytes));
    H5_CHECK(H5Tset_cset(type, H5T_CSET_UTF8));
    return type;
}

hid_t h5_create_dataset(hid_t parent, const char *name, hid_t type, int dimensions,
                        const int64_t size[AXES]) {
    hsize_t shape[AXES];
    for (int axis = 0; axis < dimensions; axis++)
        shape[dimensions - 1 - axis] = (hsize_t)size[axis];
    const hid_t space = H5_CHECK(H5Screate_simple(dimensions, shape, NULL));
    const hid_t creation = H5_CHECK(H5Pcreate(H5P_DATASET_CREATE));
    H5_CHECK(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
    H5_CHECK(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    const hid_t dataset =
        H5_CHECK(H5Dcreate2(parent, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    H5_CHECK(H5Pclose(creation));
    H5_CHECK(H5Sclose(space));
    return dataset;
}

static hid_t column_type(const H5Column *column) {
    if (column->kind == COLUMN_TEXT)
        return h5_text_type(column->bytes);
    if (column->kind == COLUMN_TRIPLE)
        return H5_CHECK(H5Tarray_create2(H5T_NATIVE_INT64, 1, (hsize_t[]){AXES}));
    const hid_t numbers[] = {[COLUMN_FLAG] = H5T_NATIVE_UINT8,
                             [COLUMN_INT] = H5T_NATIVE_INT,
                             [COLUMN_INT64] = H5T_NATIVE_INT64,
                             [COLUMN_REAL] = H5T_NATIVE_DOUBLE};
    return H5_CHECK(H5Tcopy(numbers[column->kind]));
}

hid_t h5_row_type(const H5Column *columns) {
    size_t row_bytes = 0, offset = 0;
    for (const H5Column *column = columns; column->name; column++)
        row_bytes += column->bytes;
    const hid_t row_type = H5_CHECK(H5Tcreate(H5T_COMPOUND, row_bytes));
    for (const H5Column *column = columns; column->name; column++) {
        const hid_t type = column_type(column);
        H5_CHECK(H5Tinsert(row_type, column->name, offset, type));
        H5_CHECK(H5Tclose(type));
        offset += column->bytes;
    }
    return row_type;
}

void h5_pack_rows(const H5Column *columns, const void *rows, int64_t count, size_t stride,
                  char *packed) {
    for (int64_t row = 0; row < count; row++)
        for (const H5Column *column = columns; column->name; column++) {
            const char *value = (const char *)rows + row * stride + column->offset;
            memcpy(packed, value,
                   column->kind == COLUMN_TEXT ? strnlen(value, column->bytes - 1) : column->bytes);
            packed += column->bytes;
        }
}

hid_t h5_scale_use_type(void) {
    const hid_t type = H5_CHECK(H5Tcreate(H5T_COMPOUND, sizeof(H5ScaleUse)));
    H5_CHECK(H5Tinsert(type, "dataset", offsetof(H5ScaleUse, dataset), H5T_STD_REF_OBJ));
    H5_CHECK(H5Tinsert(type, "dimension", offsetof(H5ScaleUse, dimension), H5T_NATIVE_INT));
    return type;
}

hid_t h5_follow(hid_t from, const hobj_ref_t *reference) {
    const hid_t object = H5Rdereference2(from, H5P_DEFAULT, H5R_OBJECT, reference);
    if (object >= 0 && H5Iget_type(object) == H5I_DATASET)
        return object;
    h5_close(object);
    return -1;
}

int h5_shape(hid_t dataset, hsize_t shape[H5S_MAX_RANK]) {
    const hid_t space = H5_CHECK(H5Dget_space(dataset));
    const int dimensions = (int)H5_CHECK(H5Sget_simple_extent_dims(space, shape, NULL));
    H5_CHECK(H5Sclose(space));
    return dimensions;
}

bool h5_has_size(hid_t dataset, int dimensions, const int64_t *size) {
    hsize_t shape[H5S_MAX_RANK];
    bool same = h5_shape(dataset, shape) == dimensions;
    for (int axis = 0; same && axis < dimensions; axis++)
        same = shape[dimensions - 1 - axis] == (hsize_t)size[axis];
    return same;
}

H5Selection h5_select(hid_t dataset, const int *dimension, const Box *boxes, int box_count) {
    const hid_t file = H5_CHECK(H5Dget_space(dataset));
    const int dimensions = (int)H5_CHECK(H5Sget_simple_extent_ndims(file));
    hsize_t start[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK], cells = 0;
    for (int i = 0; i < dimensions; i++)
        count[i] = 1;
    H5_CHECK(H5Sselect_none(file));
    for (const Box *box = boxes; box < boxes + box_count; box++) {
        for (int axis = 0; axis < smaller(AXES, dimensions); axis++) {
            const int i = dimension ? dimension[axis] : dimensions - 1 - axis;
            start[i] = (hsize_t)box->low[axis];
            count[i] = (hsize_t)box_size(*box, axis);
        }
        H5_CHECK(H5Sselect_hyperslab(file, H5S_SELECT_OR, start, NULL, count, NULL));
        cells += (hsize_t)box_cells(*box);
    }
    // HDF5 reads chunks much faster into memory of the selection's own shape.
    const hid_t memory = H5_CHECK(box_count == 1 ? H5Screate_simple(dimensions, count, NULL)
                                                 : H5Screate_simple(1, &cells, NULL));
    return (H5Selection){memory, file};
}

void h5_deselect(H5Selection selection) {
    H5_CHECK(H5Sclose(selection.memory));
    H5_CHECK(H5Sclose(selection.file));
}

void h5_put(hid_t object, const char *name, hid_t type, hsize_t count, const void *value) {
    const hid_t space = H5_CHECK(H5Screate_simple(count ? 1 : 0, &count, NULL));
    const hid_t attribute =
        H5_CHECK(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    H5_CHECK(H5Awrite(attribute, type, value));
    H5_CHECK(H5Aclose(attribute));
    H5_CHECK(H5Sclose(space));
}

void h5_put_text(hid_t object, const char *name, const char *text) {
    const hid_t type = h5_text_type(H5T_VARIABLE);
    h5_put(object, name, type, 0, (const void *)&text);
    H5_CHECK(H5Tclose(type));
}

void h5_put_integer(hid_t object, const char *name, int64_t value) {
    h5_put(object, name, H5T_NATIVE_INT64, 0, &value);
}

void h5_put_value(hid_t object, const char *name, Value value) {
    const double real = value.kind == VALUE_REAL ? value.real : NAN;
    if (value.kind == VALUE_TEXT)
        h5_put_text(object, name, value.text);
    else if (value.kind == VALUE_REAL || value.kind == VALUE_ABSENT)
        h5_put(object, name, H5T_NATIVE_DOUBLE, 0, &real);
    else
        h5_put(object, name, H5T_NATIVE_INT64, value.kind == VALUE_TRIPLE ? 3 : 0, value.integer);
}

bool h5_open_attribute(hid_t object, const char *name, H5Attribute *attribute, Error *error) {
    const Path owner = path_folder(name);
    *attribute = (H5Attribute){.id = -1};
    const htri_t exists = H5Aexists_by_name(object, owner.text, path_name(name), H5P_DEFAULT);
    if (exists > 0)
        attribute->id =
            H5Aopen_by_name(object, owner.text, path_name(name), H5P_DEFAULT, H5P_DEFAULT);
    if (attribute->id < 0)
        return !exists ||
               error_set(error, STATUS_BAD_INPUT, "has damaged attributes: %s", h5_reason());
    const hid_t space = H5_CHECK(H5Aget_space(attribute->id));
    attribute->count = H5_CHECK(H5Sget_simple_extent_npoints(space));
    H5_CHECK(H5Sclose(space));
    return true;
}

// Negative unless the attribute is there and holds exactly one value.
static hid_t open_single(hid_t object, const char *name) {
    H5Attribute attribute;
    Error ignored;
    if (h5_open_attribute(object, name, &attribute, &ignored) && attribute.count == 1)
        return attribute.id;
    h5_close(attribute.id);
    return -1;
}

bool h5_get(hid_t object, const char *name, hid_t type, void *value) {
    const hid_t attribute = open_single(object, name);
    const bool ok = attribute >= 0 && H5Aread(attribute, type, value) >= 0;
    h5_close(attribute);
    return ok;
}

bool h5_get_text(hid_t object, const char *name, char *text, size_t size) {
    const hid_t attribute = open_single(object, name);
    if (attribute < 0)
        return false;
    const hid_t type = H5_CHECK(H5Aget_type(attribute));
    bool ok = H5Tget_class(type) == H5T_STRING;
    if (ok && H5Tis_variable_str(type) > 0) {
        char *stored = NULL;
        ok = H5Aread(attribute, type, (void *)&stored) >= 0;
        snprintf(text, size, "%s", ok && stored ? stored : "");
        H5_CHECK(H5free_memory(stored));
    } else if (ok) {
        const hid_t wanted = h5_text_type(size);
        H5_CHECK(H5Tset_cset(wanted, H5Tget_cset(type)));
        ok = H5Aread(attribute, wanted, text) >= 0;
        H5_CHECK(H5Tclose(wanted));
    }
    H5_CHECK(H5Tclose(type));
    H5_CHECK(H5Aclose(attribute));
    return ok;
}

const char *h5_version(void) {
    const char *kind = H5_IS_PARALLEL ? "parallel" : "serial";
    static char version[48];
    unsigned major = 0, minor = 0, release = 0;
    h5_start();
    H5_CHECK(H5get_libversion(&major, &minor, &release));
    snprintf(version, sizeof version, "%u.%u.%u (%s)", major, minor, release, kind);
    return version;
}
