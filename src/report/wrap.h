// Wraps text for the terminal.
#pragma once

#include "util/prose.h"

#include <stdio.h>

enum { REPORT_INDENT = 10, REPORT_WIDTH = 96 };

// Prints `text` from column `indent` on, where the caller has left the cursor, breaking it at
// blanks so that no line passes column `width`.
void print_wrapped(FILE *out, const char *text, int indent, int width);

// A paragraph of the report, beside a label that may be empty.
void print_entry(const char *label, const char *format, ...) PRINTF_LIKE(2, 3);
