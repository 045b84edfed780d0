// Streams, emulated: queues of work that run a slice at a time, in the order that a GPU would take.
#pragma once

#include "cpu/sweeps/tiles.h"

typedef struct Lanes Lanes;

// The workshop must outlive the lanes.
Lanes *lanes_create(const Workshop *shop, Priority priority);
void lanes_free(Lanes *lanes);
void lanes_scramble(Lanes *lanes, uint64_t seed);

// Tasks that are independent of each other make one launch, which lanes_launch() closes.
void lanes_add(Lanes *lanes, Lane lane, const Task *task);
void lanes_launch(Lanes *lanes);

// Runs one slice of one launch. False if no lane can run.
bool lanes_run_slice(Lanes *lanes);

// As in backend.h.
Event *lanes_event_create(bool timed);
void lanes_event_free(Lanes *lanes, Event *event);
void lanes_record(Lanes *lanes, Lane lane, Event *event);
void lanes_wait(Lanes *lanes, Lane lane, const Event *event);
bool lanes_reached(const Lanes *lanes, const Event *event);
double lanes_seconds_between(const Lanes *lanes, const Event *begin, const Event *end);
