// Turns every failure inside the library into a status and a message.
#include "api/api_private.h"

#include <fenv.h>

_Static_assert(HALO_FAILED == (int)STATUS_FAILURE && HALO_BAD_ARGUMENT == (int)STATUS_BAD_INPUT &&
                   HALO_WRONG_GHOSTS == (int)STATUS_WRONG_RESULT,
               "a Status is returned as it is");

static _Thread_local Error last_error;

const char *halo_error(void) {
    return last_error.text;
}

static int fail(const Call *call, int status, const char *text) {
    error_set(&last_error, STATUS_FAILURE, "%s: %s", call->name, text);
    return status;
}

typedef struct {
    Call call;
    CallBody *body;
    bool ok;
    Error error;
} Attempt;

static void attempt(void *context) {
    Attempt *own = context;
    int started = own->call.halo != NULL, ended = 0;
    if (!started)
        MPI_CHECK(MPI_Initialized(&started));
    MPI_CHECK(MPI_Finalized(&ended));
    own->ok = started && !ended ? own->body(&own->call, &own->error)
                                : error_set(&own->error, STATUS_BAD_INPUT,
                                            "call this between MPI_Init and MPI_Finalize");
}

// The caller may trap floating-point exceptions, or read their flags.
static bool attempt_without_traps(Attempt *own) {
    fenv_t callers;
    if (feholdexcept(&callers))
        return error_set(&own->error, STATUS_FAILURE, "feholdexcept failed");
    const bool survived = fatal_catch(attempt, own, &own->error);
    return fesetenv(&callers) ? error_set(&own->error, STATUS_FAILURE, "fesetenv failed")
                              : survived;
}

int call_run(Call call, CallBody *body) {
    Halo *halo = call.halo;
    if (halo && halo->failure.status)
        return fail(&call, HALO_FAILED, halo->failure.text);
    if (halo && halo->busy)
        return fail(&call, HALO_BAD_ARGUMENT,
                    "the handle is running a kernel, which must not call it or throw");
    if (halo)
        halo->busy = true;
    Attempt own; // not zeroed: this is on every step's path
    own.call = call;
    own.body = body;
    const bool survived =
        call.uses_nan ? attempt_without_traps(&own) : fatal_catch(attempt, &own, &own.error);
    halo = own.call.halo; // the body may have freed it
    if (halo)
        halo->busy = false;
    if (halo && !survived)
        halo->failure = own.error;
    if (survived && own.ok)
        return HALO_OK;
    // A failure that the ranks agreed on has left the handle whole.
    const bool agreed = survived && own.error.status == STATUS_FAILURE;
    return fail(&call, agreed ? HALO_UNAVAILABLE : (int)own.error.status, own.error.text);
}

int call_on_set(Call call, bool begun, CallBody *body) {
    if (!call.set)
        return fail(&call, HALO_BAD_ARGUMENT, "the set is NULL");
    call.halo = call.set->halo;
    if (call.set->begun != begun && !call.halo->failure.status)
        return fail(&call, HALO_BAD_ARGUMENT,
                    begun ? "call halo_begin first"
                          : "the set's exchange has begun; call halo_end first");
    return call_run(call, body);
}
