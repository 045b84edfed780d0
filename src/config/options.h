// Turns a Config into the options of the layers below.
#pragma once

#include "analysis/results.h"
#include "config/config.h"
#include "halo/plan.h"
#include "halo/tiles.h"

// Chooses `grid`, `process_grid` and `halo_depth`. Refuses a split that cannot work, and `link_*`
// where no message would be sent. `host_of_rank` numbers the hosts for `placement = block`; NULL
// means one host.
bool config_split(Config *config, int ranks, const int *host_of_rank, Decomposition *split,
                  Error *error);

// The process grids that the config allows on this many ranks, the one that `auto` takes first.
// Fills in at most `most` and returns how many, or refuses and returns 0.
int config_process_grids(const Config *config, int ranks, int64_t (*found)[AXES], int most,
                         Error *error);

Domain config_domain(const Config *config);
Problem config_problem(const Config *config);
EngineSettings config_engine_settings(const Config *config);
int config_bytes_per_cell(const Config *config); // the least memory traffic of an unfused step
HaloPlan *config_plan(const Config *config, const Decomposition *split, int rank);

// Sets the keys that say what a step sends and reduces, so that no tool has to know these rules.
void config_record_pattern(const Config *config, Summary *summary);

// The key=value words that would make this request resident, if its boxes then fit these limits
// and ipc may join all its ranks. Otherwise empty.
Phrase config_resident_advice(const Config *request, const Decomposition *split, TileLimits limits);
