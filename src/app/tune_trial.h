// Verifies and times one candidate of --tune.
#pragma once

#include "device/machine.h"
#include "report/tune_report.h"

// Collective. Gives the same outcome and figures on every rank. The first candidate that runs sets
// the ranking's checksum.
Candidate tune_trial(const Config *config, const Machine *machine, Ranking *ranking);
