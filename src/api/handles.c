// Creating and freeing handles, and binding arrays to them.
#include "api/api_private.h"

#include "util/text.h"

#include <math.h>
#include <stdlib.h>

enum { STAGING_BYTES = 1 << 20 }; // for halo_check

static void free_set(HaloSet *set) {
    engine_free(set->engine);
    splitting_free(&set->splitting);
    set->halo->device->event_free(set->halo->device, set->done);
    plan_free(set->plan);
    free((void *)set->times.findings);
    free(set);
}

static void free_halo(Halo *halo) {
    for (HaloSet *set; (set = halo->sets);) {
        halo->sets = set->next;
        free_set(set);
    }
    if (halo->device) {
        halo->device->event_free(halo->device, halo->handover);
        halo->device->free(halo->device);
    }
    decomposition_free(&halo->split);
    machine_free(&halo->machine);
    free(halo);
}

static bool create(Call *call, Error *error) {
    MPI_Comm comm = call->comm ? *call->comm : MPI_Comm_f2c(call->fortran_comm);
    int between_groups = 0;
    if (comm == MPI_COMM_NULL)
        return REFUSE("the communicator is MPI_COMM_NULL");
    MPI_CHECK(MPI_Comm_test_inter(comm, &between_groups));
    if (between_groups)
        return REFUSE("the communicator is an intercommunicator");

    Halo *halo = allocate(1, sizeof *halo);
    halo->machine = machine_create(comm);
    const bool ok = call->out || REFUSE("there is nowhere to put the handle");
    if (!comm_agree(&halo->machine.comm, ok, error) || !call->out ||
        !options_apply(halo, call->options, error)) {
        free_halo(halo);
        return false;
    }
    *(Halo **)call->out = halo;
    return true;
}

int halo_create(MPI_Comm comm, const HaloOptions *options, Halo **halo) {
    if (halo)
        *halo = NULL;
    return call_run(
        (Call){__func__, .comm = &comm, .options = options, .out = halo, .uses_nan = true}, create);
}

int halo_create_fortran(MPI_Fint comm, const HaloOptions *options, Halo **halo) {
    if (halo)
        *halo = NULL;
    return call_run((Call){"halo_create", .fortran_comm = comm, .options = options, .out = halo,
                           .uses_nan = true},
                    create);
}

// Messages that are under way must land before their buffers go.
static bool release(Call *call, Error *error) {
    (void)error;
    for (HaloSet *set = call->halo->sets; set; set = set->next)
        engine_exchange_end(set->engine);
    free_halo(call->halo);
    call->halo = NULL;
    return true;
}

int halo_free(Halo *halo) {
    return halo ? call_run((Call){__func__, .halo = halo}, release) : HALO_OK;
}

HaloBox halo_owned(const Halo *halo) {
    const Box box = halo ? decomposition_box(&halo->split, halo->machine.comm.rank) : (Box){0};
    return (HaloBox){{box.low[AXIS_X], box.low[AXIS_Y], box.low[AXIS_Z]},
                     {box.high[AXIS_X], box.high[AXIS_Y], box.high[AXIS_Z]}};
}

// Whether no two cells share memory: each stride must exceed what the smaller strides can reach.
static bool cells_are_distinct(const int64_t stride[AXES], const int64_t shape[AXES]) {
    for (int axis = 0; axis < AXES; axis++) {
        double span = 0, step = fabs((double)stride[axis]);
        for (int other = 0; other < AXES; other++)
            if (other != axis && fabs((double)stride[other]) <= step)
                span += fabs((double)stride[other]) * (double)(shape[other] - 1);
        if (shape[axis] > 1 && (step <= span || step * (double)shape[axis] > MAX_VALUES))
            return false;
    }
    return true;
}

static bool describe_array(const Halo *halo, const HaloArray *array, Layout *layout, Error *error) {
    const Box box = decomposition_box(&halo->split, halo->machine.comm.rank);
    const int64_t *depth = halo->split.domain.depth;
    int64_t shape[AXES];
    bool packed = true, shaped = false, fits = true;
    *layout = (Layout){.variables = 1, .value_bytes = (int)array->value_bytes};
    Store *store = &layout->store[STORE_MAIN];
    for (int axis = 0; axis < AXES; axis++) {
        layout->size[axis] = box_size(box, axis);
        store->cells.low[axis] = -depth[axis];
        store->cells.high[axis] = layout->size[axis] + depth[axis];
        store->view.stride[axis] = array->stride[axis];
        shape[axis] = box_size(store->cells, axis);
        packed &= !array->stride[axis];
        shaped |= array->shape[axis] != 0;
        fits &= array->shape[axis] == shape[axis];
    }
    if (array->value_bytes != sizeof(float) && array->value_bytes != sizeof(double))
        return REFUSE("has values of %lld bytes; use 4 or 8", (long long)array->value_bytes);
    if (shaped && !fits)
        return REFUSE("is %s cells along x,y,z, but the box with its ghosts is %s",
                      text_triple(array->shape).text, text_triple(shape).text);
    if (!array->data)
        return REFUSE("is NULL, or is a Fortran section that needs a pointer and halo_section");
    if ((uintptr_t)array->data % (size_t)array->value_bytes)
        return REFUSE("is not aligned to its values");
    if (!halo->device->can_access(halo->device, array->data))
        return REFUSE("is not in %s",
                      halo->machine.backend == BACKEND_CUDA
                          ? "memory that the handle's GPU can use"
                          : "host memory; for a GPU's arrays, set memory = HALO_DEVICE");
    for (size_t i = 0; i < COUNT_OF(array->reserved); i++)
        if (array->reserved[i])
            return REFUSE("has reserved members that are not zero");
    if (!packed && !cells_are_distinct(array->stride, shape))
        return REFUSE("has strides %s, too short for %s cells", text_triple(array->stride).text,
                      text_triple(shape).text);
    if (packed)
        store->view = view_packed(store->cells, false);
    else
        store->view.origin = view_index(&store->view, depth[AXIS_X], depth[AXIS_Y], depth[AXIS_Z]);
    return true;
}

static bool describe_arrays(const Call *call, Layout layouts[MAX_ARRAYS], Error *error) {
    const HaloArray *arrays = call->arrays;
    if (!arrays || !call->out)
        return REFUSE("the arrays, or the place for the set, are NULL");
    if (call->count < 1 || call->count > MAX_ARRAYS)
        return REFUSE("the count is %d; use 1 to %d", call->count, MAX_ARRAYS);
    for (int i = 0; i < call->count; i++) {
        Error cause;
        if (!describe_array(call->halo, &arrays[i], &layouts[i], &cause))
            return REFUSE("array %d on rank %d %s", i, call->halo->machine.comm.rank, cause.text);
        if (arrays[i].value_bytes != arrays->value_bytes)
            return REFUSE(
                "arrays 0 and %d differ in value_bytes; bind each size as a set of its own", i);
    }
    return true;
}

static bool check_same(const Comm *comm, const char *name, int value, Error *error) {
    const int64_t most = comm_max_count(comm, value), least = comm_min_count(comm, value);
    return most == least || REFUSE("%s differs between ranks, from %lld to %lld", name,
                                   (long long)least, (long long)most);
}

static bool bind_arrays(Call *call, Error *error) {
    Halo *halo = call->halo;
    const HaloArray *arrays = call->arrays;
    Layout layouts[MAX_ARRAYS] = {0};
    if (!halo)
        return REFUSE("the handle is NULL");
    const Comm *comm = &halo->machine.comm;
    if (!comm_agree(comm, describe_arrays(call, layouts, error), error) ||
        !check_same(comm, "the count", call->count, error) ||
        !check_same(comm, "value_bytes", layouts->value_bytes, error))
        return false;

    HaloSet *set = allocate(1, sizeof *set);
    *set = (HaloSet){.kernels = callers_kernels(),
                     .halo = halo,
                     .next = halo->sets,
                     .plan = plan_create(&halo->split, comm->rank, layouts, call->count),
                     .done = halo->device->event_create(halo->device, false)};
    splitting_create(&set->splitting, halo->device);
    if (halo->splits != CHOICE_AUTO)
        splitting_settle(&set->splitting, halo->splits == CHOICE_OFF);
    EngineOptions options = {halo->settings,
                             &halo->machine,
                             &halo->split,
                             set->plan,
                             halo->device,
                             &set->kernels,
                             .staging_bytes = STAGING_BYTES};
    for (int i = 0; i < call->count; i++) // both time levels are the bound array
        options.level[0][i] = options.level[1][i] = arrays[i].data;
    set->engine = engine_create(&options, error);
    if (!set->engine || !engine_connect(set->engine, halo->transport, error)) {
        free_set(set);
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

static bool unbind(Call *call, Error *error) {
    (void)error;
    HaloSet **link = &call->halo->sets;
    while (*link != call->set)
        link = &(*link)->next;
    *link = call->set->next;
    free_set(call->set);
    return true;
}

int halo_unbind(HaloSet *set) {
    return set ? call_on_set((Call){__func__, .set = set}, false, unbind) : HALO_OK;
}
