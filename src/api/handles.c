// Creating and freeing handles.
#include "api/api_private.h"

#include <stdlib.h>

static void free_halo(Halo *halo) {
    for (HaloSet *set; (set = halo->sets);) {
        halo->sets = set->next;
        set_free(set);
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
