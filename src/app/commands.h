// What haloapp can be asked to do. Each is collective, and rank 0 prints.
#pragma once

#include "device/machine.h"
#include "report/tune_report.h"

bool run_command(Machine *machine, const Command *command, Error *error);
bool check_command(const Comm *world, const Command *command, Error *error); // --check
bool tune_command(Machine *machine, const Command *command, Error *error);   // --tune
bool links_command(Machine *machine, const Command *command, Error *error);  // --links

// One candidate of --tune. Gives the same outcome and figures on every rank. The first that runs
// sets the ranking's checksum.
Candidate tune_trial(const Config *config, const Machine *machine, Ranking *ranking);
