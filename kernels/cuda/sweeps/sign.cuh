// The ghosts beyond a dirichlet wall.
#pragma once

#include "cuda/runtime/check.h"

#include <cstring>

// By its sign bit, since arithmetic could change the other bits of a NaN.
template <typename real> DEVICE_FUNCTION real flip_sign(real value, bool wanted) {
    uint32_t words[sizeof value / 4];
    memcpy(words, &value, sizeof value);
    words[sizeof value / 4 - 1] ^= uint32_t(wanted) << 31;
    memcpy(&value, words, sizeof value);
    return value;
}
