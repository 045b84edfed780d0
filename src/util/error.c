#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void (*fatal_handler)(const char *text);

bool error_set(Error *error, Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->status = status;
    return false;
}

void fatal(const char *format, ...) {
    Error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    if (fatal_handler)
        fatal_handler(error.text);
    fprintf(stderr, "error: %s\n", error.text);
    exit(STATUS_FAILURE);
}

void fatal_set_handler(void (*handler)(const char *text)) {
    fatal_handler = handler;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        fatal("calloc of %zu x %zu bytes failed", count, size);
    return memory;
}
