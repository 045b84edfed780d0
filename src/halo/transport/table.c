#include "halo/transport/transport.h"

#define OPENER(kind, name, flags) [kind] = transport_##name##_open,

Transport *transport_create(TransportKind kind, const TransportSetup *setup, Error *error) {
    static bool (*const open[TRANSPORT_KINDS])(Transport *, Error *) = {FOR_EACH_TRANSPORT(OPENER)};
    Transport *transport = allocate(1, sizeof *transport);
    *transport = (Transport){.setup = *setup, .directions = setup->plan->messages};
    if (comm_agree(setup->comm, open[kind](transport, error), error))
        return transport;
    transport_free(transport);
    return NULL;
}
