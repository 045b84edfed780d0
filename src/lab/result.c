#include "lab/result.h"

#include "io/h5.h"
#include "io/staged_file.h"
#include "report/wrap.h"
#include "util/version.h"

#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

static const char FORMAT[] = "halolab";
enum { FORMAT_VERSION = 1, USUAL_FILE_BYTES = 1 << 17 };

Table *lab_add_table(LabResult *result, const char *name, const char *title,
                     const Column *columns) {
    if (result->table_count == MAX_TABLES)
        fatal("no room for the table %s", name);
    Table *table = &result->table[result->table_count++];
    *table = (Table){.name = name, .title = title};
    for (; columns->name; columns++) {
        if (table->columns == MAX_COLUMNS)
            fatal("no room for the column %s", columns->name);
        table->column[table->columns++] = *columns;
    }
    return table;
}

static bool holds_text(const Table *table, int column) {
    return table->column[column].decimals == AS_TEXT;
}

void table_add_row(Table *table, ...) {
    if (table->rows == MAX_ROWS)
        fatal("the table %s is full", table->name);
    Cell *row = table->cell[table->rows++];
    va_list cells;
    va_start(cells, table);
    for (int column = 0; column < table->columns; column++) {
        Cell *cell = &row[column];
        if (holds_text(table, column)) {
            snprintf(cell->text, sizeof cell->text, "%s", va_arg(cells, const char *));
        } else {
            cell->number = va_arg(cells, double);
            snprintf(cell->text, sizeof cell->text, "%.*f", table->column[column].decimals,
                     cell->number);
        }
    }
    va_end(cells);
}

static int longest_cell(const Table *table, int column) {
    int64_t longest = 0;
    for (int row = 0; row < table->rows; row++)
        longest = larger(longest, (int64_t)strlen(table->cell[row][column].text));
    return (int)longest;
}

static void print_table(const Table *table) {
    printf("\n%s\n", table->title);
    for (int row = -1; row < table->rows; row++) { // row -1 is the heading
        for (int column = 0; column < table->columns; column++) {
            const char *name = table->column[column].name;
            const int width = (int)larger(longest_cell(table, column), (int64_t)strlen(name));
            const bool to_left = holds_text(table, column) && column < table->columns - 1;
            printf("  %*s", to_left ? -width : width,
                   row < 0 ? name : table->cell[row][column].text);
        }
        putchar('\n');
    }
}

void lab_print(const LabResult *result) {
    print_wrapped(stdout, result->setup.text, 0, REPORT_WIDTH);
    for (int i = 0; i < result->table_count; i++)
        print_table(&result->table[i]);
    putchar('\n');
    print_wrapped(stdout, result->conclusion.text, 0, REPORT_WIDTH);
}

static void save_table(hid_t group, const Table *table) {
    H5Column columns[MAX_COLUMNS + 1] = {{0}};
    for (int i = 0; i < table->columns; i++) {
        const char *name = table->column[i].name;
        const size_t cell = i * sizeof(Cell), bytes = (size_t)longest_cell(table, i) + 1;
        if (holds_text(table, i))
            columns[i] = (H5Column){name, cell + offsetof(Cell, text), bytes, COLUMN_TEXT};
        else
            columns[i] =
                (H5Column){name, cell + offsetof(Cell, number), sizeof(double), COLUMN_REAL};
    }
    char packed[sizeof table->cell] = {0};
    h5_pack_rows(columns, table->cell, table->rows, sizeof *table->cell, packed);
    const hid_t type = h5_row_type(columns);
    const hid_t dataset =
        h5_create_dataset(group, table->name, type, 1, (int64_t[AXES]){table->rows});
    H5_CHECK(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed));
    H5_CHECK(H5Dclose(dataset));
    H5_CHECK(H5Tclose(type));
}

static void write_file(const char *path, const char *gpu, const LabResult *results, int count) {
    const hid_t file = h5_create_file(path);
    h5_put_text(file, "format", FORMAT);
    h5_put_integer(file, "format_version", FORMAT_VERSION);
    h5_put_text(file, "gpu", gpu);
    h5_put_text(file, "haloapp_version", HALOAPP_VERSION);
    h5_put_text(file, "commit", version_commit());
    for (const LabResult *result = results; result < results + count; result++) {
        const hid_t group = h5_create_group(file, result->experiment->name);
        h5_put_text(group, "question", result->experiment->question);
        h5_put_text(group, "setup", result->setup.text);
        h5_put_text(group, "conclusion", result->conclusion.text);
        for (int i = 0; i < result->table_count; i++)
            save_table(group, &result->table[i]);
        H5_CHECK(H5Gclose(group));
    }
    H5_CHECK(H5Fclose(file));
}

static bool may_replace(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return false;
    const hid_t file = h5_open_file(path);
    if (file < 0)
        return status.st_size == 0;
    char format[16];
    const bool ours = h5_get_text(file, "format", format, sizeof format) && !strcmp(format, FORMAT);
    H5_CHECK(H5Fclose(file));
    return ours;
}

bool lab_save(const char *path, const char *gpu, const LabResult *results, int count,
              Error *error) {
    h5_start();
    if (!may_replace(path))
        return error_set(error, STATUS_BAD_INPUT,
                         "%s is not a halolab file and will not be replaced; choose another name",
                         path);
    StagedFile *file = staged_file_create(path, error);
    if (!file)
        return false;
    staged_file_clear_stale(file);
    bool ok = staged_file_has_room(file, USUAL_FILE_BYTES, error);
    if (ok) {
        write_file(file->temporary, gpu, results, count);
        ok = !count || (staged_file_flush(file, error) && staged_file_rename(file, error));
    }
    staged_file_free(file);
    return ok;
}
