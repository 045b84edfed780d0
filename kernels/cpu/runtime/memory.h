// Whole arrays at once, outside the lanes: allocating, filling and surveying. See backend.h.
#pragma once

#include "cpu/sweeps/tiles.h"

void *fields_allocate(Team team, size_t bytes);
void fields_release(void *memory);
void fields_set_bytes(Team team, void *memory, int value, size_t bytes);
void fields_fill(const Workshop *shop, const Layout *layout, void *field, const Formula *formula);
Survey fields_survey(const Workshop *shop, const Layout *layout, const void *field,
                     const Formula *formula);
