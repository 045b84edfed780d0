// What the equation makes of the other keys: which it rules out, and what it stores.
#include "config/keys.h"

#include <math.h>
#include <string.h>

bool config_reduces(const Config *config) {
    return config_traits(config)->reductions || config->reduce_every;
}

static int axes_with(const Config *config, Boundary boundary) {
    return (config->boundary[AXIS_X] == boundary) + (config->boundary[AXIS_Y] == boundary) +
           (config->boundary[AXIS_Z] == boundary);
}

bool config_is_singular(const Config *config) {
    return config_uses(config, KEY_SHIFT) && config->shift == 0 &&
           !axes_with(config, BOUNDARY_DIRICHLET);
}

// NULL if nothing rules that out.
static const char *why_not_fused(const Config *config, int fuse) {
    if (fuse == 1)
        return NULL;
    if (config_traits(config)->no_fuse)
        return config_traits(config)->no_fuse;
    if (config->reduce_every % fuse)
        return "a reduction can only follow an exchange, and reduce_every is no multiple of it";
    if (axes_with(config, BOUNDARY_PERIODIC) < AXES && !equation_is_symmetric(config->equation))
        return "the update is not symmetric, so it cannot advance the ghosts at a wall";
    return NULL;
}

int config_most_fuse(const Config *config) {
    int fuse = MAX_FUSE;
    while (why_not_fused(config, fuse))
        fuse--;
    return fuse;
}

int config_stored_fields(const Config *config) {
    int arrays = 1;
    while (config_traits(config)->state[arrays - 1])
        arrays++;
    return arrays * config->variables;
}

Phrase config_stored_path(const Config *config, int field) {
    const StepTraits *traits = config_traits(config);
    const int array = field / config->variables, variable = field % config->variables;
    if (!array)
        return text_format(FIELD_PATH, variable);
    const char *name = traits->state[array - 1] ? traits->state[array - 1] : "other_u";
    return text_format(STATE_PATH "/%s%s", name,
                       traits->no_variables ? "" : text_format("%d", variable).text);
}

int64_t config_field_bytes(const Config *config) {
    return box_cells(box_of_size(config->grid)) * config_stored_fields(config) *
           (int64_t)precision_bytes(config->precision);
}

// At the limit itself a wave grows with every step, and rounding can take it past the limit.
static double usable_limit(EquationKind equation, Stencil stencil, Precision precision) {
    const bool grows = stepping_traits(equation, 0, 0)->grows_at_limit;
    return EQUATIONS[equation].limit(stencil) * (1 - grows * 16 * precision_epsilon(precision));
}

double config_typed_limit(EquationKind equation, Stencil stencil) {
    return floor(usable_limit(equation, stencil, PRECISION_SINGLE) * 1e4) / 1e4;
}

// In either precision, so that a stored config still serves with the other.
static bool has_default(const Config *config, Key key) {
    Config usual = config_defaults();
    const Value value = config_value(config, key), in_double = config_value(&usual, key);
    Error error;
    if (!config_set(&usual, "precision", "single", &error))
        fatal("%s", error.text);
    return !strcmp(value.text, in_double.text) ||
           !strcmp(value.text, config_value(&usual, key).text);
}

static bool check_unused_keys(const Config *config, Error *error) {
    for (Key key = 0; key < KEY_COUNT; key++)
        if (!config_uses(config, key) && !has_default(config, key))
            return config_refuse(config, key, error,
                                 "equation = %s does not use it; remove it, or set the equation",
                                 EQUATION_NAMES[config->equation]);
    return true;
}

static bool check_parameter(const Config *config, Error *error) {
    const Equation *equation = &EQUATIONS[config->equation];
    const Key key = config_parameter_key(config);
    const Value value = config_value(config, key);
    if (equation->limit &&
        value.real > usable_limit(config->equation, config->stencil, config->precision))
        return config_refuse(
            config, key, error, "%s is %s the stability limit of %s, %.9g; use at most %.4f",
            value.text, value.real > equation->limit(config->stencil) + 1e-12 ? "above" : "at",
            STENCIL_NAMES[config->stencil], equation->limit(config->stencil),
            config_typed_limit(config->equation, config->stencil));
    return true;
}

// `why` is NULL if the key may be above 1.
static bool check_is_one(const Config *config, Key key, const char *why, Error *error) {
    const Value value = config_value(config, key);
    return !why || value.integer[0] == 1 ||
           config_refuse(config, key, error, "%s does not go with equation = %s here: %s; use 1",
                         value.text, EQUATION_NAMES[config->equation], why);
}

static bool check_multigrid(const Config *config, Error *error) {
    if (!config_has_multigrid(config))
        return true;
    const Key key = !has_default(config, KEY_STENCIL)  ? KEY_STENCIL
                    : !has_default(config, KEY_SOLVER) ? KEY_SOLVER
                    : config->halo_depth > 1           ? KEY_HALO_DEPTH
                                                       : KEY_COUNT;
    return key == KEY_COUNT ||
           config_refuse(config, key, error,
                         "%s does not go with preconditioner = multigrid; use %s",
                         config_value(config, key).text, CONFIG_KEYS[key].default_text);
}

bool config_check_equation(const Config *config, Error *error) {
    return check_unused_keys(config, error) && check_parameter(config, error) &&
           check_multigrid(config, error) &&
           check_is_one(config, KEY_FUSE, why_not_fused(config, config->fuse), error) &&
           check_is_one(config, KEY_VARIABLES, config_traits(config)->no_variables, error);
}
