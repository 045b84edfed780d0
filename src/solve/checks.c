#include "solve/field.h"

#include <string.h>

static const double SIGNAL_OVER_TOLERANCE = 10;

void check_ghosts(Results *results, const GhostCheck *ghosts, const char *when) {
    results_add_check(results, !ghosts->wrong, true,
                      ghosts->wrong
                          ? text_format("%lld wrong ghosts %s; the first is u%d%s at %s",
                                        (long long)ghosts->wrong, when, ghosts->first.variable,
                                        ghosts->first.array ? " of the step before" : "",
                                        ghosts->first.place)
                          : text_format("all %lld ghosts equal their owners %s",
                                        (long long)ghosts->checked, when));
}

void check_miss(Results *results, const char *what, Miss miss, double unit) {
    const bool passed = miss.error <= miss.tolerance;
    results_add_check(results, passed, true,
                      text_format("%s %.1e, %s %.1e", what, miss.error / unit,
                                  passed ? "within" : "above the tolerance of",
                                  miss.tolerance / unit));
}

void check_answer(Results *results, const char *what, Miss miss, double signal, double unit) {
    if (miss.error <= miss.tolerance && !(signal > SIGNAL_OVER_TOLERANCE * miss.tolerance)) {
        results_add_check(results, true, false,
                          text_format("%.*s: by now it is lost in what rounding may add",
                                      (int)strcspn(what, ":"), what));
        return;
    }
    results->summary.answer_checked = true;
    check_miss(results, what, miss, unit);
}

void fail_for_growth(Results *results, const char *what, double first, double now) {
    results_add_check(results, false, true,
                      text_format("%s has grown from %.1e to %.1e, so the step is unstable, or "
                                  "rounding has swamped it",
                                  what, first, now));
}

// An unfilled ghost spreads NaN to owners and ghosts alike, which the ghost check would not notice.
// A first-order equation with no known limit may also have been unstable.
void check_bounded(Solver *solver, Results *results, double most) {
    const double largest = field_stats_all(solver).difference;
    if (!isfinite(largest))
        results_add_check(results, false, true, text_format("the field holds NaN or infinity"));
    else if (largest > most)
        fail_for_growth(results, "the field", solver->first_largest, largest);
    else
        results_add_check(results, true, true, text_format("every value is finite"));
}
