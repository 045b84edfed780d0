// The MPI job as a whole: start, end, and failing together. All ranks are MPI_COMM_WORLD.
#pragma once

#include "util/error.h"

#include <mpi.h>
#include <stdint.h>

#define MPI_CHECK(call) job_check_mpi((call), #call)
void job_check_mpi(int code, const char *call);

// Whether mpirun, srun or the like started this process.
bool job_has_launcher(void);

// After this, fatal() names the rank and host and ends every rank.
void job_start(int *argc, char ***argv);
void job_finish(void);

int job_rank(void);
int job_ranks(void);
const char *job_host(void);
const char *job_mpi_version(void); // one line

// The rest are collective.

// True if every rank is ok. Otherwise every rank's `error` becomes the lowest failing rank's,
// with that rank and its host named unless all ranks failed or it is bad input.
bool job_agree(bool ok, Error *error);

void job_barrier(void);
void job_broadcast(void *bytes, size_t size); // from rank 0
bool job_any(bool value);
double job_max(double value);
double job_sum(double value);
int64_t job_max_count(int64_t value);
int64_t job_sum_count(int64_t value);
