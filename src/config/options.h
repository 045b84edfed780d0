// Turns a request, the Config as the user gave it, into the options of the layers below.
// The request itself is never changed.
#pragma once

#include "analysis/results.h"
#include "config/config.h"
#include "halo/plan.h"
#include "halo/tiles.h"

// What a run decides where its request leaves the choice.
typedef struct {
    int64_t grid[AXES], process_grid[AXES];
    int halo_depth;
    Backend backend;
    TransportKind transport;
    Choice cuda_aware, graph;
} Choices;

// Copies them from the request, where some may still be `auto`.
Choices config_choices(const Config *request);

// The request with those choices filled in. That is what a run reports and
// stores. Its `origin` still tells what the user set.
Config config_as_run(const Config *request, const Choices *choices);

// Chooses `grid`, `process_grid` and `halo_depth`. Refuses a split that cannot work, and `link_*`
// where no message would be sent. `host_of_rank` numbers the hosts for `placement = block`; NULL
// means one host.
bool config_split(const Config *request, int ranks, const int *host_of_rank, Choices *choices,
                  Decomposition *split, Error *error);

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
