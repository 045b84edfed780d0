#include "physics/stencil.h"

#include <math.h>

// Derived, not taken from the table's weights, so that verification checks those too. The central
// second difference of order 2r is the series of -angle^2 in s = 4 sin^2(angle / 2), cut after r
// terms. The k-th term is s^k over k^2 C(2k, k) / 2.
double stencil_eigenvalue(Stencil stencil, const double angle[3]) {
    double s[3];
    for (int axis = 0; axis < 3; axis++)
        s[axis] = 4 * pow(sin(angle[axis] / 2), 2);
    if (stencil_spec(stencil).shape == SHAPE_BOX)
        return -(s[0] + s[1] + s[2]) + (s[0] * s[1] + s[1] * s[2] + s[2] * s[0]) / 6 -
               s[0] * s[1] * s[2] / 30;

    double sum = 0;
    for (int axis = 0; axis < 3; axis++)
        for (int k = 1, binomial = 1; k <= stencil_radius(stencil); k++) {
            binomial = binomial * (4 * k - 2) / k;
            sum -= 2. / (k * k * binomial) * pow(s[axis], k);
        }
    return sum;
}

double stencil_norm(Stencil stencil) {
    return -stencil_eigenvalue(stencil, (const double[]){M_PI, M_PI, M_PI});
}
