// The sections of the terminal report. Only rank 0 calls these.
#pragma once

#include "report/report.h"
#include "util/prose.h"

enum { REPORT_INDENT = 10, REPORT_WIDTH = 96 };

// Prints the text beside a label, which may be empty, and clears it.
void report_paragraph(const char *label, Prose *prose);

void report_setup(const Config *config, const Decomposition *split, const Machine *machine,
                  const Summary *summary);
void report_phases(const Config *config, const Results *results);
