// The stages that queued work passes through on its way to the device under test.
#pragma once

#include "op.h"

// The last stage: records the Op if asked to, and queues it.
void device_submit(const Op *op);

// inject.c: the stage that plants faults. Exchanges count from 0, which fills a new field's ghosts.
void inject(const Op *op);
void inject_start(void);
void inject_finish(void);
void inject_new_field(void);
// Whether one of the next exchanges has a fault of its own. If not, counts them as made.
bool inject_claims(int64_t exchanges);

// graphs.c: holds CUDA's rules for stream capture, and replays what a real graph cannot.
extern const GraphOps graphs_ops;
void graphs_capture(const Op *op);
bool graphs_capturing(void);
void graphs_check_event(const Event *event, const char *use);
void graphs_forget_event(const Event *event);
