// With `record`, each rank notes what it queues and waits for in record.RANK.jsonl, a line each.
// tests/ordering.py reads those. Without it these do nothing.
#pragma once

#include "op.h"

void record_op(const Op *op);
void record_note(const char *what, const void *address, size_t bytes);
void record_handle(const char *what, const void *address, const PeerHandle *handle);
void record_message(const char *what, const void *buffer, size_t bytes, int peer, int tag);
