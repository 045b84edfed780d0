#include "lab/outcome.h"

#include "report/wrap.h"

#include <stdarg.h>

enum { SCREEN_COLUMNS = 96, CELL_BYTES = 48 };

Table *outcome_add_table(Outcome *outcome, const char *name, const char *title,
                         const Column *columns) {
    if (outcome->table_count == MAX_TABLES)
        fatal("no room for the table %s", name);
    Table *table = &outcome->table[outcome->table_count++];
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
        if (holds_text(table, column))
            row[column].text = va_arg(cells, const char *);
        else
            row[column].number = va_arg(cells, double);
    }
    va_end(cells);
}

// Row -1 is the heading.
static int format_cell(const Table *table, int row, int column, char text[CELL_BYTES]) {
    if (row < 0)
        return snprintf(text, CELL_BYTES, "%s", table->column[column].name);
    const Cell cell = table->cell[row][column];
    if (holds_text(table, column))
        return snprintf(text, CELL_BYTES, "%s", cell.text);
    return snprintf(text, CELL_BYTES, "%.*f", table->column[column].decimals, cell.number);
}

static void print_table(const Table *table, FILE *out) {
    const int columns = table->columns;
    int width[MAX_COLUMNS] = {0};
    char text[CELL_BYTES];
    for (int row = -1; row < table->rows; row++)
        for (int column = 0; column < columns; column++) {
            const int length = format_cell(table, row, column, text);
            width[column] = length > width[column] ? length : width[column];
        }
    fprintf(out, "\n%s\n", table->title);
    for (int row = -1; row < table->rows; row++) {
        for (int column = 0; column < columns; column++) {
            format_cell(table, row, column, text);
            const bool to_left = holds_text(table, column) && column < columns - 1;
            fprintf(out, "  %*s", to_left ? -width[column] : width[column], text);
        }
        fputc('\n', out);
    }
}

void outcome_print(const Outcome *outcome, FILE *out) {
    print_wrapped(out, outcome->setup, 0, SCREEN_COLUMNS);
    for (int i = 0; i < outcome->table_count; i++)
        print_table(&outcome->table[i], out);
    fputc('\n', out);
    print_wrapped(out, outcome->sentence.text, 0, SCREEN_COLUMNS);
}

static void save_table(const Table *table, TableFile *file) {
    const char *texts[MAX_COLUMNS][MAX_ROWS];
    double numbers[MAX_COLUMNS][MAX_ROWS];
    TableColumn columns[MAX_COLUMNS];
    const int count = table->columns;
    for (int column = 0; column < count; column++) {
        const bool text = holds_text(table, column);
        for (int row = 0; row < table->rows; row++) {
            if (text)
                texts[column][row] = table->cell[row][column].text;
            else
                numbers[column][row] = table->cell[row][column].number;
        }
        columns[column] = (TableColumn){.name = table->column[column].name,
                                        .texts = text ? texts[column] : NULL,
                                        .numbers = text ? NULL : numbers[column]};
    }
    table_file_table(file, table->name, columns, count, table->rows);
}

void outcome_save(const Outcome *outcome, TableFile *file) {
    table_file_text(file, "setup", outcome->setup);
    table_file_text(file, "conclusion", outcome->sentence.text);
    for (int i = 0; i < outcome->table_count; i++)
        save_table(&outcome->table[i], file);
}
