// The faults that change the problem.
#include "config/config.h"
#include "faults.h"
#include "physics/initial.h"

WRAPPED(initial_layers);
WRAPPED(config_validate);

Formula WRAP(initial_layers)(const Problem *problem, Box box) {
    Formula layers = REAL(initial_layers)(problem, box);
    for (int64_t z = 0; faults()->uniform_speed && z < box_size(box, AXIS_Z); z++)
        ((double *)layers.table[AXIS_Z])[z] = 1;
    return layers;
}

bool WRAP(config_validate)(const Config *config, Error *error) {
    return faults()->any_config || REAL(config_validate)(config, error);
}
