// The global sums of what kernels have added up, and the scalars that follow from them. With
// `reduces_on_device` both stay on the device. Otherwise MPI adds them up, and the host decides.
// All is collective. Each call does only those of its jobs that are among the mode's parts.
#pragma once

#include "halo/engine.h"
#include "physics/kernels.h"

typedef struct Reduction Reduction;

// Kernels add to `sums`. `scalars` is the host's copy. NULL if there is no room.
Reduction *reduction_create(Engine *engine, ProblemKernels *kernels, Sums *sums, Scalars *scalars,
                            Error *error);
void reduction_free(Reduction *reduction);

void reduction_stay_on_device(Reduction *reduction); // see engine_reduce_on_device()

// Starts to combine what kernels have added since the last time. A step may run `beside` that, and
// MPI moves it on in every wait. Passes that are queued after the finish see the decision.
void reduction_start(Reduction *reduction, StepMode mode, Decision decision, bool beside);
void reduction_finish(Reduction *reduction, StepMode mode);
void reduction_decide(Reduction *reduction, StepMode mode, Decision decision); // both

// Not collective. For VectorJob.decided; NULL where the host decides.
const Factors *reduction_factors(const Reduction *reduction);

// Not collective. The host may use its scalars from a fetch until it next sends them, which it must
// do before it queues a decision. A fetch waits for the bulk lane.
void reduction_send(Reduction *reduction);
void reduction_fetch(Reduction *reduction);

Reduced reduction_sums(Reduction *reduction); // outside any step, and always through MPI
