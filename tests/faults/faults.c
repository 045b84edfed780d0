#include "faults.h"

#include <stdlib.h>
#include <string.h>

#define WORD(name)                                                                                 \
    { #name, offsetof(Faults, name) }

static const struct {
    const char *name;
    size_t offset;
} words[] = {
    WORD(emulate_gpu),  WORD(scramble),       WORD(step_by_step),  WORD(record),
    WORD(rank),         WORD(source),         WORD(stale_at),      WORD(stale_from),
    WORD(swap_halos),   WORD(drop_corner),    WORD(delay_pack),    WORD(delay_unpack),
    WORD(slow_rank),    WORD(slow_link),      WORD(refuse_open),   WORD(no_peer_access),
    WORD(stall_at),     WORD(die_at),         WORD(fail_mpi),      WORD(no_peer_atomics),
    WORD(drop_writes),  WORD(old_driver),     WORD(no_resident),   WORD(wrong_stencil),
    WORD(made_up_root), WORD(zero_at),        WORD(uniform_speed), WORD(any_config),
    WORD(hidden_peers), WORD(driver_12_4),    WORD(no_flush),      WORD(mvapich),
    WORD(flip_bit),     WORD(recovers_after), WORD(least_bytes),   WORD(blocking),
    WORD(queued),       WORD(trial_parts),
};

static void parse_word(Faults *all, char *word) {
    int64_t value = 1;
    char *equals = strchr(word, '=');
    if (equals) {
        char *end = NULL;
        value = strtoll(equals + 1, &end, 10);
        if (*end || end == equals + 1)
            fatal("HALOAPP_FAULT: %s needs a whole number", word);
        *equals = '\0';
    }
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcmp(word, words[i].name) == 0) {
            memcpy((char *)all + words[i].offset, &value, sizeof value);
            return;
        }
    }
    fatal("HALOAPP_FAULT: there is no fault called %s", word);
}

const Faults *faults(void) {
    static Faults all = {.rank = -1, .source = -1, .queued = -1};
    static bool parsed;
    if (!parsed) {
        parsed = true;
        const char *variable = getenv("HALOAPP_FAULT");
        char text[1024], *rest = NULL;
        snprintf(text, sizeof text, "%s", variable ? variable : "");
        for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
            parse_word(&all, word);
    }
    return &all;
}

int world_rank(void) {
    int rank = 0;
    MPI_CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    return rank;
}

const Faults *faults_here(void) {
    static const Faults none;
    return faults()->rank < 0 || faults()->rank == world_rank() ? faults() : &none;
}
