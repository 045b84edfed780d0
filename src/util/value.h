// A setting or a figure on its way to the JSON, the HDF5 file or a printed config.
#pragma once

#include <limits.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    enum { VALUE_ABSENT, VALUE_TEXT, VALUE_FLAG, VALUE_INTEGER, VALUE_REAL, VALUE_TRIPLE } kind;
    int64_t integer[3];
    double real;
    char text[2 * PATH_MAX]; // room for FILE:/DATASET
} Value;

// Absent if `text` is NULL.
static inline Value value_of_text(const char *text) {
    Value value = {.kind = text ? VALUE_TEXT : VALUE_ABSENT};
    snprintf(value.text, sizeof value.text, "%s", text ? text : "");
    return value;
}
