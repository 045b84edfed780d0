// What a finished run prints. For rank 0 alone.
#pragma once

#include "analysis/results.h"
#include "config/config.h"

void report_print(const Config *config, const Decomposition *split, const Machine *machine,
                  const Results *results);
void report_print_json(const Config *config, const Results *results);

// Two sections of report_print().
void report_setup(const Config *config, const Decomposition *split, const Machine *machine,
                  const Summary *summary);
void report_phases(const Config *config, const Results *results);
