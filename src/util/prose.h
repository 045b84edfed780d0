// Builds the sentences of the report and the findings.
#pragma once

#include "util/error.h"
#include "util/text.h"

// Start with `Prose prose = {0}`. What does not fit is cut off.
typedef struct {
    size_t length;
    char text[1024];
} Prose;

void prose_add(Prose *prose, const char *format, ...) PRINTF_LIKE(2, 3);

Phrase prose_number(double value);                    // three figures, never an exponent: 0.0412
Phrase prose_seconds(double seconds);                 // 6.80 ms
Phrase prose_plural(int64_t count, const char *noun); // 1 rank; 4,096 ranks
