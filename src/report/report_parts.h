// The sections of the terminal report.
#pragma once

#include "report/report.h"
#include "report/wrap.h"
#include "util/prose.h"

enum { REPORT_INDENT = 10, REPORT_WIDTH = 96 };

// Prints the text beside a label, which may be empty, and clears it.
static inline void report_paragraph(const char *label, Prose *prose) {
    printf("%-*s", REPORT_INDENT, label);
    print_wrapped(stdout, prose->text, REPORT_INDENT, REPORT_WIDTH);
    *prose = (Prose){0};
}

void report_setup(const Config *config, const Decomposition *split, const Machine *machine,
                  const Summary *summary);
void report_phases(const Config *config, const Results *results);
