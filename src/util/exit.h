// The handler for fatal() in a program that has no other ranks to end.
#pragma once

#include "util/error.h"

#include <stdio.h>
#include <stdlib.h>

static inline void exit_with_error(const char *text) {
    fprintf(stderr, "error: %s\n", text);
    exit(STATUS_FAILURE);
}
