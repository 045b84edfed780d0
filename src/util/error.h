// Exit statuses, and the two ways to fail: an Error that the caller reports, or fatal().
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

// In such a function: prints its arguments into a buffer, cut short if need be.
#define FORMAT_INTO(buffer, size, format)                                                          \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(buffer, size, format, arguments);                                                \
        va_end(arguments);                                                                         \
    } while (0)

typedef enum {
    STATUS_OK,
    STATUS_FAILURE,
    STATUS_BAD_INPUT,
    STATUS_WRONG_RESULT,
    STATUS_TOO_SLOW
} Status;

typedef struct {
    Status status;
    char text[2048];
} Error;

// Always false, so that a check can end in `return error_set(...)`.
bool error_set(Error *error, Status status, const char *format, ...) PRINTF_LIKE(3, 4);

// For failures that the other ranks cannot be told of. Inside fatal_catch() it returns from that
// call. Elsewhere it calls the program's handler, which must end the process.
void fatal(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));
void fatal_set_handler(void (*handler)(const char *text));

// Calls `body`. False, with the error set, if that called fatal().
bool fatal_catch(void (*body)(void *context), void *context, Error *error);

// Zeroed memory, or fatal().
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

// Makes room for one more item after `count` of them, and leaves it uninitialised.
void *grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
