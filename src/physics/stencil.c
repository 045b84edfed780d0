#include "physics/stencil.h"

#include <math.h>

int stencil_radius(Stencil stencil) {
    return stencil == STENCIL_BOX27 ? 1 : (int)stencil + 1;
}

// Derived, not taken from the kernels' weights, so that verification checks those too. The
// central second difference of order 2r is the series of -angle^2 in s = 4 sin^2(angle / 2),
// cut after r terms.
double stencil_eigenvalue(Stencil stencil, const double angle[3]) {
    double s[3];
    for (int axis = 0; axis < 3; axis++)
        s[axis] = 4 * pow(sin(angle[axis] / 2), 2);
    if (stencil == STENCIL_BOX27)
        return -(s[0] + s[1] + s[2]) + (s[0] * s[1] + s[1] * s[2] + s[2] * s[0]) / 6 -
               s[0] * s[1] * s[2] / 30;

    static const double series[MAX_RADIUS] = {1, 1. / 12, 1. / 90, 1. / 560};
    double sum = 0;
    for (int axis = 0; axis < 3; axis++)
        for (int term = 0; term < stencil_radius(stencil); term++)
            sum -= series[term] * pow(s[axis], term + 1);
    return sum;
}

double stencil_alpha_limit(Stencil stencil) {
    const double checkerboard[3] = {M_PI, M_PI, M_PI};
    return -2 / stencil_eigenvalue(stencil, checkerboard);
}
