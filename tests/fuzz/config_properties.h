// What must hold for any bytes given as a config. The fuzzer and the unit tests both check it.
#pragma once

#include "config/options.h"

#include <stdlib.h>
#include <string.h>

static inline char *printed_config(const Config *config) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        abort();
    config_print(config, out);
    fclose(out);
    return text;
}

static inline bool reads_back(const Config *config) {
    Config again = config_defaults();
    Error error;
    char *first = printed_config(config);
    const bool read = config_read_bytes(&again, first, strlen(first), &error);
    char *second = printed_config(&again);
    const bool same = read && !strcmp(first, second);
    free(first);
    free(second);
    return same;
}

// NULL, or the property that these bytes break.
static inline const char *broken_property(const char *bytes, size_t size) {
    Config config = config_defaults();
    Error error = {0};
    Decomposition split;
    const bool valid =
        config_read_bytes(&config, bytes, size, &error) && config_validate(&config, &error);
    if (!valid || !config_split(&config, 1 + (int)(size % 12), NULL, &split, &error))
        return error.status == STATUS_BAD_INPUT && *error.text && !strpbrk(error.text, "\r\n")
                   ? NULL
                   : "a refusal is one line, with status 2";
    decomposition_free(&split);
    return reads_back(&config) ? NULL : "a printed config reads back as itself";
}
