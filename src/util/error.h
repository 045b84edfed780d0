// Exit statuses, and the two ways to fail: an Error that the caller reports, or fatal().
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILURE = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_WRONG_RESULT = 3,
} Status;

typedef struct {
    Status status;
    char text[2048];
} Error;

// Always false, so that a check can end in `return error_set(...)`.
bool error_set(Error *error, Status status, const char *format, ...) PRINTF_LIKE(3, 4);

// For failures that other ranks cannot be told of. Hands the text to the handler, which must end
// the process; the default one prints it and exits with STATUS_FAILURE.
void fatal(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));
void fatal_set_handler(void (*handler)(const char *text));

// Zeroed memory, or fatal().
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
