#include "io/table_file.h"

#include "io/h5.h"
#include "io/staged_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char FORMAT[] = "halolab";
enum { TABLE_FORMAT_VERSION = 1, USUAL_BYTES = 1 << 17 };

struct TableFile {
    StagedFile *staged;
    hid_t file, group;
};

static bool may_replace(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return false;
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return status.st_size == 0;
    char format[16];
    const bool ours = h5_get_text(file, "format", format, sizeof format) && !strcmp(format, FORMAT);
    H5_CHECK(H5Fclose(file));
    return ours;
}

TableFile *table_file_create(const char *path, Error *error) {
    h5_start();
    if (!may_replace(path)) {
        error_set(error, STATUS_BAD_INPUT,
                  "%s is not a halolab file and will not be replaced; choose another name", path);
        return NULL;
    }
    StagedFile *staged = staged_file_create(path, error);
    if (staged)
        staged_file_clear_stale(staged);
    if (!staged || !staged_file_has_room(staged, USUAL_BYTES, error)) {
        staged_file_free(staged);
        return NULL;
    }
    TableFile *file = allocate(1, sizeof *file);
    file->staged = staged;
    file->file = h5_create_file(staged_file_temporary(staged));
    file->group = H5_CHECK(H5Gopen2(file->file, "/", H5P_DEFAULT));
    h5_put_text(file->group, "format", FORMAT);
    h5_put_integer(file->group, "format_version", TABLE_FORMAT_VERSION);
    return file;
}

void table_file_group(TableFile *file, const char *name) {
    H5_CHECK(H5Gclose(file->group));
    file->group = h5_create_group(file->file, name);
}

void table_file_text(TableFile *file, const char *name, const char *text) {
    h5_put_text(file->group, name, text);
}

static size_t column_bytes(const TableColumn *column, int rows) {
    if (!column->texts)
        return sizeof(double);
    size_t longest = 0;
    for (int row = 0; row < rows; row++)
        if (strlen(column->texts[row]) > longest)
            longest = strlen(column->texts[row]);
    return longest + 1;
}

void table_file_table(TableFile *file, const char *name, const TableColumn *columns,
                      int column_count, int rows) {
    size_t row_bytes = 0, offset = 0;
    for (int i = 0; i < column_count; i++)
        row_bytes += column_bytes(&columns[i], rows);
    const hid_t row_type = H5_CHECK(H5Tcreate(H5T_COMPOUND, row_bytes));
    char *table = allocate((size_t)rows, row_bytes);

    for (const TableColumn *column = columns; column < columns + column_count; column++) {
        const size_t bytes = column_bytes(column, rows);
        const hid_t type =
            column->texts ? h5_text_type(bytes) : H5_CHECK(H5Tcopy(H5T_NATIVE_DOUBLE));
        H5_CHECK(H5Tinsert(row_type, column->name, offset, type));
        H5_CHECK(H5Tclose(type));
        for (int row = 0; row < rows; row++) {
            char *cell = table + (size_t)row * row_bytes + offset;
            if (column->texts)
                snprintf(cell, bytes, "%s", column->texts[row]);
            else
                memcpy(cell, &column->numbers[row], bytes);
        }
        offset += bytes;
    }

    const hid_t dataset = h5_create_dataset(file->group, name, row_type, 1, (int64_t[AXES]){rows});
    H5_CHECK(H5Dwrite(dataset, row_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, table));
    H5_CHECK(H5Dclose(dataset));
    H5_CHECK(H5Tclose(row_type));
    free(table);
}

static bool close_and_free(TableFile *file, bool keep, Error *error) {
    H5_CHECK(H5Gclose(file->group));
    H5_CHECK(H5Fclose(file->file));
    const bool kept = keep && staged_file_commit(file->staged, NULL, error);
    staged_file_free(file->staged);
    free(file);
    return kept;
}

bool table_file_finish(TableFile *file, Error *error) {
    return close_and_free(file, true, error);
}

void table_file_discard(TableFile *file) {
    close_and_free(file, false, NULL);
}
