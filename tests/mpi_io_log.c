// Preloaded into haloapp: tells standard error which files MPI-IO creates, and the first byte, the
// span and the size of each rank's share of a collective write.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int MPI_File_open(MPI_Comm comm, const char *path, int mode, MPI_Info hints, MPI_File *file) {
    const int existed = access(path, F_OK) == 0;
    PMPI_Barrier(comm);
    const int code = PMPI_File_open(comm, path, mode, hints, file);
    if (code == MPI_SUCCESS && !existed)
        fprintf(stderr, "created %s\n", path);
    return code;
}

int MPI_File_write_at_all(MPI_File file, MPI_Offset offset, const void *values, int count,
                          MPI_Datatype type, MPI_Status *status) {
    int size = 0;
    PMPI_Type_size(type, &size);
    const long long bytes = (long long)size * count;
    MPI_Offset first = 0, last = 0;
    if (bytes && PMPI_File_get_byte_offset(file, offset, &first) == MPI_SUCCESS &&
        PMPI_File_get_byte_offset(file, offset + bytes - 1, &last) == MPI_SUCCESS)
        fprintf(stderr, "wrote %lld %lld %lld\n", (long long)first, (long long)(last + 1 - first),
                bytes);
    return PMPI_File_write_at_all(file, offset, values, count, type, status);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
