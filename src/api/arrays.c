// From the caller's arrays to their layouts, or the reason why not.
#include "api/api_private.h"
#include "halo/axis.h"
#include "util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(HALO_FLOAT16 == (int)NUMBER_FLOAT16 && HALO_INT64 == (int)NUMBER_INT64,
               "a type is passed on as it is");
_Static_assert(sizeof(HaloArray) == 12 * sizeof(int64_t), "as in every release");

enum { MOST_VALUE_BYTES = 1 << 30, MOST_COMPONENTS = 1 << 24 };

bool array_is_typed(const HaloArray *array) {
    if (array->type == HALO_UNTYPED)
        return array->value_bytes == sizeof(float) || array->value_bytes == sizeof(double);
    return array->type != HALO_BYTES;
}

bool array_is_usable(const Halo *halo, const void *data, Number number, Error *error) {
    if (!data)
        return REFUSE("is NULL (from Fortran: it is empty, needs halo_section, or is not laid out "
                      "as when it was bound)");
    if ((uintptr_t)data % (size_t)number_bytes(number))
        return REFUSE("is not aligned to %d bytes", number_bytes(number));
    return halo->device->can_access(halo->device, data) ||
           REFUSE("is not in %s",
                  halo->machine.backend == BACKEND_CUDA
                      ? "memory that the handle's GPU can use"
                      : "host memory; for a GPU's arrays, set memory = HALO_DEVICE");
}

static bool describe_values(const HaloArray *array, Layout *layout, Error *error) {
    const long long bytes = array->value_bytes;
    if (bytes < 1 || bytes > MOST_VALUE_BYTES)
        return REFUSE("has values of %lld bytes; use 1 to %d", bytes, MOST_VALUE_BYTES);
    if (array->components < 0 || array->components > MOST_COMPONENTS)
        return REFUSE("has %d components; use up to %d", array->components, MOST_COMPONENTS);
    if (array->type < HALO_UNTYPED || array->type > HALO_BYTES)
        return REFUSE("has type %d; use HALO_UNTYPED to HALO_BYTES", array->type);
    layout->value_bytes = (int)bytes;
    layout->variables = (int)larger(array->components, 1);
    // Mere bytes are copied as the widest integers that they are aligned to.
    const int alignment_bits = __builtin_ctzll((uintptr_t)array->data | (size_t)bytes | 8);
    layout->number = !array_is_typed(array) ? (Number)(NUMBER_INT8 + alignment_bits)
                     : array->type          ? (Number)array->type
                                            : number_of_real(bytes);
    return bytes % number_bytes(layout->number) == 0 ||
           REFUSE("has values of %lld bytes, but its type has %d", bytes,
                  number_bytes(layout->number));
}

static bool describe_side(const Domain *domain, const HaloArray *array, int axis, int side,
                          Layout *layout, Error *error) {
    const int8_t width = array->width[axis][side], wall = array->wall[axis][side];
    const char *where = side ? "high" : "low";
    if (width < HALO_NONE || width > domain->depth[axis])
        return REFUSE("has width %d on its %s %c side, but the depth is %lld", width, where,
                      "xyz"[axis], (long long)domain -> depth[axis]);
    if (wall < HALO_PERIODIC || wall > HALO_OPEN)
        return REFUSE("has wall %d on its %s %c side; use HALO_DIRICHLET to HALO_OPEN, or 0", wall,
                      where, "xyz"[axis]);
    layout->width[axis][side] = width == HALO_NONE ? 0 : width ? width : (int)domain->depth[axis];
    layout->wall[axis][side] = (Boundary)wall;
    if (layout_wall(layout, domain, axis, side) == BOUNDARY_DIRICHLET &&
        layout->width[axis][side] && !array_is_typed(array))
        return REFUSE("has no type of number, so its Dirichlet wall cannot negate it");
    return wall || domain->boundary[axis] != BOUNDARY_PERIODIC || !array->wall[axis][1 - side] ||
           REFUSE("has a wall at only one end of %c, which is periodic", "xyz"[axis]);
}

static bool describe_axis(const Halo *halo, const HaloArray *array, int axis, Layout *layout,
                          Error *error) {
    const Domain *domain = &halo->split.domain;
    const int rank = halo->machine.comm.rank;
    if (array->stagger[axis] & ~1)
        return REFUSE("has stagger %d along %c; use 0 or 1", array->stagger[axis], "xyz"[axis]);
    if (!describe_side(domain, array, axis, 0, layout, error) ||
        !describe_side(domain, array, axis, 1, layout, error))
        return false;
    layout->staggered[axis] = array->stagger[axis];
    layout->size[axis] = box_size(decomposition_box(&halo->split, rank), axis);
    Box *points = &layout->store[STORE_MAIN].cells;
    points->low[axis] = -domain->depth[axis];
    points->high[axis] = layout->size[axis] + array->stagger[axis] + domain->depth[axis];

    const Axis along = axis_create(&halo->split, rank, layout, axis);
    free(along.stretch);
    return along.sent[0] <= along.owned ||
           REFUSE("is staggered along %c, so it must send %lld points, but the box has %lld; use "
                  "fewer ranks along it, or a smaller width",
                  "xyz"[axis], (long long)along.sent[0], (long long)along.owned);
}

// An array's three axes, and its components.
typedef struct {
    int64_t size[AXES + 1], stride[AXES + 1];
} Shape;

static Shape shape_of(const Layout *layout) {
    const Store *store = &layout->store[STORE_MAIN];
    Shape shape = {.size[AXIS_VARIABLE] = layout->variables,
                   .stride[AXIS_VARIABLE] = store->view.variable_stride};
    for (int axis = 0; axis < AXES; axis++) {
        shape.size[axis] = box_size(store->cells, axis);
        shape.stride[axis] = store->view.stride[axis];
    }
    return shape;
}

// Whether no two values share memory: each stride must exceed what the smaller strides can reach.
static bool values_are_distinct(const Shape *shape, int value_bytes) {
    for (int axis = 0; axis <= AXES; axis++) {
        double span = 0, step = fabs((double)shape->stride[axis]);
        for (int other = 0; other <= AXES; other++)
            if (other != axis && fabs((double)shape->stride[other]) <= step)
                span += fabs((double)shape->stride[other]) * (double)(shape->size[other] - 1);
        if (shape->size[axis] > 1 &&
            (step <= span || step * (double)shape->size[axis] * value_bytes > 8 * MAX_VALUES))
            return false;
    }
    return true;
}

static bool check_shape(const HaloArray *array, const Shape *shape, Error *error) {
    bool given = false, fits = true, nearly = true;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t plain = shape->size[axis] - array->stagger[axis];
        given |= array->shape[axis] != 0;
        fits &= array->shape[axis] == shape->size[axis];
        nearly &= array->shape[axis] == plain || array->shape[axis] == plain + 1;
    }
    return !given || fits ||
           REFUSE("is %s cells along x,y,z, but the box with its ghosts is %s%s",
                  text_triple(array->shape).text, text_triple(shape->size).text,
                  nearly ? "; set `stagger` for just those axes that have one more" : "");
}

static bool describe_memory(const HaloArray *array, Layout *layout, Error *error) {
    Store *store = &layout->store[STORE_MAIN];
    View *view = &store->view;
    if (array->stride[AXIS_X] || array->stride[AXIS_Y] || array->stride[AXIS_Z])
        memcpy(view->stride, array->stride, sizeof view->stride);
    else
        *view = view_packed(store->cells);
    if (array->component_stride)
        view->variable_stride = array->component_stride;
    const Shape shape = shape_of(layout);
    if (!check_shape(array, &shape, error))
        return false;
    if (!values_are_distinct(&shape, layout->value_bytes))
        return REFUSE("has strides %s%s, too short for %s cells", text_triple(shape.stride).text,
                      layout->variables > 1 ? text_format(" and component_stride %lld",
                                                          (long long)shape.stride[AXIS_VARIABLE])
                                                  .text
                                            : "",
                      text_triple(shape.size).text);
    view->origin = 0;
    view->origin = -view_starting_at(*view, store->cells).origin;
    return true;
}

// Messages follow the array's own order, so that both sides of a copy run through memory.
static Order order_in_memory(const Layout *layout) {
    const Shape shape = shape_of(layout);
    Order order = {{0}};
    for (int axis = 0; axis <= AXES; axis++) {
        int place = 0;
        for (int other = 0; other <= AXES; other++) {
            const double own = fabs((double)shape.stride[axis]),
                         theirs = fabs((double)shape.stride[other]);
            place += theirs < own || (theirs == own && other < axis);
        }
        order.axis[place] = (uint8_t)axis;
    }
    return order;
}

static bool describe_array(const Halo *halo, const HaloArray *array, Layout *layout, Error *error) {
    *layout = (Layout){0};
    if (memcmp(array->reserved, (int8_t[sizeof array->reserved]){0}, sizeof array->reserved) != 0)
        return REFUSE("has reserved members that are not zero");
    if (!describe_values(array, layout, error))
        return false;
    for (int axis = 0; axis < AXES; axis++)
        if (!describe_axis(halo, array, axis, layout, error))
            return false;
    if (!describe_memory(array, layout, error))
        return false;
    layout->in_messages = order_in_memory(layout);
    return array_is_usable(halo, array->data, layout->number, error);
}

static bool describe_own(const Call *call, Layout layouts[MAX_ARRAYS], Error *error) {
    if (!call->arrays || !call->out)
        return REFUSE("the arrays, or the place for the set, are NULL");
    if (call->count < 1 || call->count > MAX_ARRAYS)
        return REFUSE("the count is %d; use 1 to %d", call->count, MAX_ARRAYS);
    bool has_halo = false;
    for (int i = 0; i < call->count; i++) {
        Error cause;
        if (!describe_array(call->halo, &call->arrays[i], &layouts[i], &cause))
            return REFUSE("array %d on rank %d %s", i, call->halo->machine.comm.rank, cause.text);
        for (int axis = 0; axis < AXES; axis++)
            has_halo |= call->halo->split.domain.depth[axis] || layouts[i].staggered[axis];
    }
    return has_halo ||
           REFUSE("depth is 0 on every axis and no array is staggered, so there is no halo");
}

// What all ranks must agree on.
typedef struct {
    Layout layout;
    Number type; // 0 for mere bytes, however they are aligned
} Terms;

static const char *difference(const Terms *own, const Terms *first) {
    const Layout *a = &own->layout, *b = &first->layout;
    return a->value_bytes != b->value_bytes                          ? "value_bytes"
           : own->type != first->type                                ? "type"
           : a->variables != b->variables                            ? "components"
           : memcmp(a->staggered, b->staggered, sizeof a->staggered) ? "stagger"
           : memcmp(a->width, b->width, sizeof a->width)             ? "width"
           : memcmp(a->wall, b->wall, sizeof a->wall)                ? "wall"
                                                                     : NULL;
}

bool arrays_describe(const Call *call, Layout layouts[MAX_ARRAYS], Error *error) {
    const Comm *comm = &call->halo->machine.comm;
    if (!comm_agree(comm, describe_own(call, layouts, error), error))
        return false;
    const int64_t most = comm_max_count(comm, call->count),
                  least = comm_min_count(comm, call->count);
    if (most != least)
        return REFUSE("the count differs between ranks, from %lld to %lld", (long long)least,
                      (long long)most);

    Terms own[MAX_ARRAYS], first[MAX_ARRAYS];
    for (int i = 0; i < call->count; i++)
        own[i] = first[i] =
            (Terms){layouts[i], array_is_typed(&call->arrays[i]) ? layouts[i].number : 0};
    comm_broadcast(comm, 0, first, (size_t)call->count * sizeof *first);
    bool ok = true;
    for (int i = 0; ok && i < call->count; i++) {
        const char *name = difference(&own[i], &first[i]);
        ok = !name || REFUSE("%s differs between ranks 0 and %d for array %d", name, comm->rank, i);
        layouts[i].in_messages = first[i].layout.in_messages;
    }
    return comm_agree(comm, ok, error);
}
