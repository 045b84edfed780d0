// What `haloapp --links` prints, on rank 0.
#pragma once

#include "analysis/pairs.h"
#include "config/config.h"

void links_print(const Config *config, const Machine *machine, const PairsSummary *summary);
void links_print_json(const Config *config, const Machine *machine, const PairsSummary *summary);
