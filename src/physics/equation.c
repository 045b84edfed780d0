typedef double real;

#include "physics/update.h"

#define ENTRY(id, name, stepping, ...) [id] = {__VA_ARGS__},

const Equation EQUATIONS[EQUATION_COUNT] = {FOR_EACH_EQUATION(ENTRY)};

double problem_scale(const Problem *problem) {
    const Equation *equation = &EQUATIONS[problem->scheme.equation];
    return equation->scale ? equation->scale(problem->scheme.stencil, problem->parameter)
                           : problem->parameter;
}

// Tried on made-up cells, since a flag in the table could be wrong. Many tries show differences in
// the last bit too.
bool equation_is_symmetric(EquationKind equation) {
    enum { TRIES = 100 };
    const Scheme scheme = {equation, STENCIL_STAR7};
    const double scale = 0.1;
    bool symmetric = true;
    for (uint64_t try = 0; try < TRIES; try++) {
        double cube[DIRECTIONS], negated[DIRECTIONS];
        for (int i = 0; i < DIRECTIONS; i++) {
            cube[i] = (double)(splitmix64(try * DIRECTIONS + (uint64_t)i) >> 11) * 0x1p-52 - 1;
            negated[i] = -cube[i];
        }
        const double *cell = cube + DIRECTION_SELF, next = update_at(scheme, cell, 1, 3, 9, scale);
        symmetric &= next == update_at(scheme, cell, -1, 3, 9, scale) &&
                     next == update_at(scheme, cell, 1, -3, 9, scale) &&
                     next == update_at(scheme, cell, 1, 3, -9, scale) &&
                     next == -update_at(scheme, negated + DIRECTION_SELF, 1, 3, 9, scale);
    }
    return symmetric;
}
