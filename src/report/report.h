// What a finished run prints. Every rank may call these; only rank 0 writes to standard output.
#pragma once

#include "device/machine.h"
#include "grid/decomposition.h"

void report_print(const Config *config, const Decomposition *split, const Machine *machine,
                  const Results *results);
void report_print_json(const Config *config, const Results *results);
