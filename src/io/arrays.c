#include "io/arrays.h"

#include <stdlib.h>

size_t array_value_bytes(const Array *array) {
    const size_t bytes = H5Tget_size(array->type);
    if (!bytes)
        fatal("H5Tget_size failed: %s", h5_reason());
    return bytes;
}

void *arrays_add_rows(Arrays *arrays, const char *path, hid_t type, int dimensions, int64_t rows,
                      int64_t columns) {
    int64_t end = 0;
    MPI_CHECK(MPI_Scan(&rows, &end, 1, MPI_INT64_T, MPI_SUM, arrays->comm->mpi));
    Array *array = &arrays->array[arrays->count++];
    *array = (Array){.type = type, .dimensions = dimensions, .size = {columns, 1, 1}};
    snprintf(array->path, sizeof array->path, "%s", path);
    const int row_axis = dimensions - 1;
    array->size[row_axis] = comm_max_count(arrays->comm, end);
    array->own = box_of_size(array->size);
    array->own.low[row_axis] = end - rows;
    array->own.high[row_axis] = end;
    array->values = allocate((size_t)(rows * columns), array_value_bytes(array));
    return array->values;
}

void arrays_add_table(Arrays *arrays, const char *path, const H5Column *columns, const void *rows,
                      int64_t count, size_t stride) {
    h5_pack_rows(columns, rows, count, stride,
                 arrays_add_rows(arrays, path, h5_row_type(columns), 1, count, 1));
}

void arrays_create_datasets(const Arrays *arrays, hid_t file) {
    for (const Array *array = arrays->array; array < arrays->array + arrays->count; array++)
        H5_CHECK(H5Dclose(
            h5_create_dataset(file, array->path, array->type, array->dimensions, array->size)));
}

void arrays_add_field(Arrays *arrays, const Config *config, int variable, Box owned) {
    const int64_t *grid = config->grid;
    Array *array = &arrays->array[arrays->count++];
    *array = (Array){.type = H5_CHECK(H5Tcopy(field_type(config->precision))),
                     .dimensions = AXES,
                     .size = {grid[AXIS_X], grid[AXIS_Y], grid[AXIS_Z]},
                     .own = owned,
                     .variable = variable};
    snprintf(array->path, sizeof array->path, "%.47s", config_stored_path(config, variable).text);
}

void arrays_free(Arrays *arrays) {
    for (int i = 0; i < arrays->count; i++) {
        H5_CHECK(H5Tclose(arrays->array[i].type));
        free(arrays->array[i].values);
    }
    arrays->count = 0;
}

double arrays_bytes(const Arrays *arrays) {
    double bytes = 0;
    for (const Array *array = arrays->array; array < arrays->array + arrays->count; array++)
        bytes += (double)array_cells(array) * (double)array_value_bytes(array);
    return bytes;
}

MPI_Datatype part_type(Box whole, const int order[AXES], Box part, size_t value_bytes) {
    MPI_Aint stride[AXES], next = (MPI_Aint)value_bytes, offset = 0;
    for (const int *axis = order; axis < order + AXES; axis++) {
        stride[*axis] = next;
        offset += (part.low[*axis] - whole.low[*axis]) * next;
        next *= box_size(whole, *axis);
    }
    MPI_Datatype cells, type;
    MPI_CHECK(MPI_Type_contiguous((int)value_bytes, MPI_BYTE, &cells));
    for (int axis = 0; axis < AXES; axis++) { // a row, a plane, the box
        MPI_Datatype inner = cells;
        MPI_CHECK(
            MPI_Type_create_hvector((int)box_size(part, axis), 1, stride[axis], inner, &cells));
        MPI_CHECK(MPI_Type_free(&inner));
    }
    MPI_CHECK(MPI_Type_create_hindexed_block(1, 1, &offset, cells, &type));
    MPI_CHECK(MPI_Type_free(&cells));
    MPI_CHECK(MPI_Type_commit(&type));
    return type;
}
