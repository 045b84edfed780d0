// What the equation makes of the other keys: which it rules out, and what it stores.
#include "config/keys.h"

#include <math.h>
#include <string.h>

bool config_reduces(const Config *config) {
    return config_stepping(config) == ITERATIVE || config->reduce_every;
}

static int axes_with(const Config *config, Boundary boundary) {
    return (config->boundary[AXIS_X] == boundary) + (config->boundary[AXIS_Y] == boundary) +
           (config->boundary[AXIS_Z] == boundary);
}

// NULL if nothing rules that out.
static const char *why_not_fused(const Config *config, int fuse) {
    if (fuse == 1)
        return NULL;
    if (config_stepping(config) == ITERATIVE)
        return "each iteration needs the reductions of the one before";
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
    if (config_stepping(config) == ITERATIVE)
        return config->solver == METHOD_PIPELINED ? VECTOR_Z + 1 : VECTOR_NEW + 1;
    return config->variables * (config_stepping(config) == SECOND_ORDER ? 2 : 1);
}

Phrase config_stored_path(const Config *config, int field) {
    static const char *const vectors[] = {
        [VECTOR_R] = "r", [VECTOR_NEW] = "w", [VECTOR_P] = "p", [VECTOR_S] = "s", [VECTOR_Z] = "z"};
    if (field < config->variables)
        return text_format(FIELD_PATH, field);
    if (config_stepping(config) == SECOND_ORDER)
        return text_format(STATE_PATH "/previous%d", field - config->variables);
    if (field == config_stored_fields(config))
        return (Phrase){STATE_PATH "/other_u"};
    return text_format(
        STATE_PATH "/%s",
        vectors[field == VECTOR_NEW && config->solver == METHOD_CG ? VECTOR_P : field]);
}

int64_t config_field_bytes(const Config *config) {
    return box_cells(box_of_size(config->grid)) * config_stored_fields(config) *
           (int64_t)precision_bytes(config->precision);
}

// At the limit itself a wave grows with every step, and rounding can take it past the limit.
static double usable_limit(EquationKind equation, Stencil stencil, Precision precision) {
    const bool grows = equation_stepping(equation) == SECOND_ORDER;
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
    return key != KEY_SHIFT || value.real > 0 || axes_with(config, BOUNDARY_DIRICHLET) ||
           config_refuse(config, key, error,
                         "0 leaves any constant free to be added to the solution; use a shift "
                         "above 0, or a dirichlet boundary on some axis");
}

static bool refuse_beside_equation(const Config *config, Key key, const char *why, Error *error) {
    return config_refuse(config, key, error, "%s does not go with equation = %s here: %s; use 1",
                         config_value(config, key).text, EQUATION_NAMES[config->equation], why);
}

bool config_check_equation(const Config *config, Error *error) {
    if (!check_unused_keys(config, error) || !check_parameter(config, error))
        return false;
    if (why_not_fused(config, config->fuse))
        return refuse_beside_equation(config, KEY_FUSE, why_not_fused(config, config->fuse), error);
    if (config->work > 1 && config_stepping(config) == SECOND_ORDER)
        return refuse_beside_equation(
            config, KEY_WORK, "a step overwrites the one before, so it cannot be repeated", error);
    return config->variables == 1 || config_stepping(config) != ITERATIVE ||
           refuse_beside_equation(config, KEY_VARIABLES, "it solves one system", error);
}
