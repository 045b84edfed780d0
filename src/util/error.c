#include "util/error.h"

#include <setjmp.h>
#include <stdlib.h>

typedef struct {
    jmp_buf jump;
    Error *error;
} Catcher;

static void (*fatal_handler)(const char *text);
static _Thread_local Catcher *catcher;

bool error_set(Error *error, Status status, const char *format, ...) {
    FORMAT_INTO(error->text, sizeof error->text, format);
    error->status = status;
    return false;
}

void fatal(const char *format, ...) {
    Error error = {.status = STATUS_FAILURE};
    FORMAT_INTO(error.text, sizeof error.text, format);
    if (catcher) {
        *catcher->error = error;
        longjmp(catcher->jump, 1);
    }
    if (fatal_handler)
        fatal_handler(error.text);
    __builtin_trap();
}

void fatal_set_handler(void (*handler)(const char *text)) {
    fatal_handler = handler;
}

bool fatal_catch(void (*body)(void *context), void *context, Error *error) {
    Catcher own = {.error = error}, *const outer = catcher;
    if (setjmp(own.jump)) {
        catcher = outer;
        return false;
    }
    catcher = &own;
    body(context);
    catcher = outer;
    return true;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        fatal("calloc of %zu x %zu bytes failed", count, size);
    return memory;
}

void *grow(void *items, size_t count, size_t size) {
    void *memory = realloc(items, (count + 1) * size);
    if (!memory)
        fatal("realloc to %zu x %zu bytes failed", count + 1, size);
    return memory;
}
