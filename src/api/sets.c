// Binding arrays to a handle, and letting them go.
#include "api/api_private.h"

#include <stdlib.h>
#include <string.h>

enum { STAGING_BYTES = 1 << 20 }; // for halo_check

void set_free(HaloSet *set) {
    engine_free(set->reverse);
    engine_free(set->engine);
    splitting_free(&set->splitting);
    set->halo->device->event_free(set->halo->device, set->done);
    plan_free(set->reverse_plan);
    plan_free(set->plan);
    free((void *)set->times.findings);
    free(set);
}

// Collective. NULL on every rank if it fails on any.
static Engine *start_engine(HaloSet *set, const HaloPlan *plan, void *const arrays[],
                            int64_t staging_bytes, Error *error) {
    Halo *halo = set->halo;
    const EngineOptions options = {halo->settings,
                                   &halo->machine,
                                   &halo->split,
                                   plan,
                                   halo->device,
                                   &set->kernels,
                                   .staging_bytes = (size_t)staging_bytes};
    Engine *engine = engine_create(&options, error);
    if (engine && engine_connect(engine, halo->transport, error)) {
        engine_set_arrays(engine, arrays);
        return engine;
    }
    engine_free(engine);
    return NULL;
}

static bool bind_arrays(Call *call, Error *error) {
    Halo *halo = call->halo;
    Layout layouts[MAX_ARRAYS];
    if (!halo)
        return REFUSE("the handle is NULL");
    if (!arrays_describe(call, layouts, error))
        return false;

    HaloSet *set = allocate(1, sizeof *set);
    *set =
        (HaloSet){.kernels = callers_kernels(),
                  .halo = halo,
                  .next = halo->sets,
                  .plan = plan_create(&halo->split, halo->machine.comm.rank, layouts, call->count),
                  .untyped = -1,
                  .done = halo->device->event_create(halo->device, false)};
    int64_t staging_bytes = STAGING_BYTES;
    for (int i = call->count - 1; i >= 0; i--) {
        set->former[i] = call->arrays[i].data;
        set->untyped = array_is_typed(&call->arrays[i]) ? set->untyped : i;
        staging_bytes = larger(staging_bytes, layouts[i].value_bytes);
    }
    set->splits = halo->splits == CHOICE_AUTO && !set->plan->messages ? CHOICE_OFF : halo->splits;
    splitting_create(&set->splitting, halo->device);
    if (set->splits != CHOICE_AUTO)
        splitting_settle(&set->splitting, set->splits == CHOICE_OFF);
    set->engine = start_engine(set, set->plan, set->former, staging_bytes, error);
    if (!set->engine) {
        set_free(set);
        return false;
    }
    *(HaloSet **)call->out = halo->sets = set;
    return true;
}

int halo_bind(Halo *halo, int count, const HaloArray arrays[], HaloSet **set) {
    if (set)
        *set = NULL;
    return call_run((Call){__func__, .halo = halo, .arrays = arrays, .count = count, .out = set,
                           .uses_nan = true},
                    bind_arrays);
}

// An exchange of an array that is listed twice does no harm, but a sum would count it twice.
static bool check_listed_once(void *const arrays[], int count, Error *error) {
    for (int i = 0; i < count; i++)
        for (int earlier = 0; earlier < i; earlier++)
            if (arrays[i] == arrays[earlier])
                return REFUSE("arrays %d and %d are the same, which a sum cannot have", earlier, i);
    return true;
}

bool set_make_reverse(HaloSet *set, Error *error) {
    void *const *arrays = engine_arrays(set->engine, 0);
    if (set->untyped >= 0)
        return REFUSE("array %d has no type of number, so its values cannot be added",
                      set->untyped);
    if (!comm_agree(&set->halo->machine.comm, check_listed_once(arrays, set->plan->arrays, error),
                    error))
        return false;
    if (!set->reverse_plan)
        set->reverse_plan = plan_transposed(set->plan);
    set->reverse = start_engine(set, set->reverse_plan, arrays, 1, error);
    return set->reverse;
}

static bool rebind(Call *call, Error *error) {
    HaloSet *set = call->set;
    void *const *now = engine_arrays(set->engine, 0), *const *data = call->data;
    const int count = set->plan->arrays;
    if (!data)
        return REFUSE("the list of arrays is NULL");
    for (int i = 0; i < count; i++) {
        Error cause;
        if (data[i] != now[i] && data[i] != set->former[i] &&
            !array_is_usable(set->halo, data[i], set->plan->layout[i].number, &cause))
            return REFUSE("array %d on rank %d %s", i, set->halo->machine.comm.rank, cause.text);
    }
    if (set->reverse && !check_listed_once(data, count, error))
        return false;
    for (int i = 0; i < count; i++)
        set->former[i] = data[i] == now[i] ? set->former[i] : now[i];
    set->rebound = true;
    engine_set_arrays(set->engine, data);
    if (set->reverse)
        engine_set_arrays(set->reverse, data);
    return true;
}

int halo_rebind(HaloSet *set, void *const data[]) {
    return call_on_set((Call){__func__, .set = set, .data = data}, false, rebind);
}

static bool unbind(Call *call, Error *error) {
    (void)error;
    HaloSet **link = &call->halo->sets;
    while (*link != call->set)
        link = &(*link)->next;
    *link = call->set->next;
    set_free(call->set);
    return true;
}

int halo_unbind(HaloSet *set) {
    return set ? call_on_set((Call){__func__, .set = set}, false, unbind) : HALO_OK;
}
