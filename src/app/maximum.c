#include "app/maximum.h"

static bool reduce_if_due(Epilogue *epilogue, StepMode mode, int steps) {
    Maximum *maximum = (Maximum *)epilogue;
    maximum->step += steps;
    if (maximum->step % epilogue->period >= steps && mode.parts != PARTS_REDUCTIONS)
        return false;
    reduction_pass(maximum->reduction, mode, PASS_LARGEST, 0, 0);
    reduction_start(maximum->reduction, mode);
    maximum->latest = reduction_finish(maximum->reduction, mode).largest;
    return true;
}

Maximum maximum_create(int64_t every) {
    return (Maximum){
        {reduce_if_due, every, false, "Raise reduce_every, or give each rank a larger box."},
        .latest = NAN};
}
