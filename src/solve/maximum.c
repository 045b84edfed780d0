#include "solve/maximum.h"

static bool reduce_if_due(Epilogue *epilogue, StepMode mode, int steps) {
    Maximum *maximum = (Maximum *)epilogue;
    maximum->step += steps;
    if (maximum->step % epilogue->period >= steps && mode.parts != PARTS_REDUCTIONS)
        return false;
    maximum->latest = reduction_run(maximum->reduction, mode, PASS_LARGEST, 0).largest;
    return true;
}

Maximum maximum_create(int64_t every) {
    return (Maximum){
        {reduce_if_due, every, false, "Raise reduce_every, or give each rank a larger box."},
        .latest = NAN};
}
