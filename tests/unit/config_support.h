// Shared by the tests of settings and of the split.
#pragma once

#include "config/options.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

// Parses arguments that `|` separates.
static inline bool parse_arguments(const char *arguments, Command *command, Error *error) {
    char *copy = strdup(arguments), *rest = *arguments ? copy : NULL, *argv[32] = {"haloapp"};
    int argc = 1;
    while (rest)
        argv[argc++] = strsep(&rest, "|");
    const bool ok = command_parse(argc, argv, command, error);
    free(copy);
    return ok;
}

static inline Command command_of(const char *arguments) {
    Command command;
    Error error;
    if (!parse_arguments(arguments, &command, &error))
        fail_msg("%s: %s", arguments, error.text);
    return command;
}

static inline void assert_refused(const char *input, bool ok, const Error *error,
                                  const char *expected) {
    if (ok)
        fail_msg("accepted: %s", input);
    if (!strstr(error->text, expected) || strchr(error->text, '\n'))
        fail_msg("%s\n  said: %s\n  expected one line with: %s", input, error->text, expected);
    assert_int_equal(error->status, STATUS_BAD_INPUT);
}
