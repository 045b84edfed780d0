// The MPI job as a whole: its start and its end.
#pragma once

#include "util/comm.h"

// Whether mpirun, srun or the like started this process.
bool job_has_launcher(void);

// This process's number on its host, as the launcher's environment gives it, or -1.
int job_local_rank(void);

// Returns all ranks. After this, fatal() names the rank and host and ends every rank.
const Comm *job_start(int *argc, char ***argv);
bool job_matches_launcher(Error *error);
void job_abort(void) __attribute__((noreturn)); // ends every rank, with status 1
void job_finish(void);
