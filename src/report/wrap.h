#pragma once

#include <stdio.h>

// Prints `text` from column `indent` on, where the caller has left the cursor, breaking it at
// blanks so that no line passes column `width`.
void print_wrapped(FILE *out, const char *text, int indent, int width);
