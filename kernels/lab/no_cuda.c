// Takes the place of the experiments in a build without CUDA.
#include "lab/measure.h"

#define ABSENT "this halolab was built without CUDA"

bool lab_gpu_find(LabGpu *gpu, Error *error) {
    (void)gpu;
    return error_set(error, STATUS_FAILURE, ABSENT);
}

Race *lab_race_create(const HaloPlan *plan) {
    (void)plan;
    fatal(ABSENT);
}

RaceTimes lab_race_run(Race *race, RaceCase which) {
    (void)race, (void)which;
    fatal(ABSENT);
}

void lab_race_free(Race *race) {
    (void)race;
}

StartTimes lab_first_start(StartCase which) {
    (void)which;
    fatal(ABSENT);
}

OrderTimes lab_launch_order(OrderCase which) {
    (void)which;
    fatal(ABSENT);
}

ThreadTimes lab_threads(Submitter submitter, int streams) {
    (void)submitter, (void)streams;
    fatal(ABSENT);
}

Depth lab_queue_depth(DepthCase which) {
    (void)which;
    fatal(ABSENT);
}
