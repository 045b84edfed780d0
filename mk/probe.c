// mk/find-mpi-hdf5 links this and reads the strings out of the program, so it need not run.
#include <mpi.h>
#include <stdio.h>

#define QUOTE(token) #token
#define TEXT(macro) QUOTE(macro)
#define VERSION(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

#if defined(OMPI_MAJOR_VERSION)
#define MPI_ABOUT "Open MPI " VERSION(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION)
#elif defined(MPICH_VERSION)
#define MPI_ABOUT "MPICH " MPICH_VERSION
#else
#define MPI_ABOUT "MPI " TEXT(MPI_VERSION) "." TEXT(MPI_SUBVERSION)
#endif

#ifdef PROBE_HDF5
#include <hdf5.h>
#include <iconv.h>
#define HDF5_VERSION VERSION(H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE)
#endif

int main(void) {
    puts("probe-mpi=" MPI_ABOUT);
#if defined(H5_HAVE_PARALLEL)
    puts("probe-hdf5=" HDF5_VERSION " parallel");
    H5Pset_fapl_mpio(H5P_DEFAULT, MPI_COMM_WORLD, MPI_INFO_NULL);
#elif defined(PROBE_HDF5)
    puts("probe-hdf5=" HDF5_VERSION " serial");
    H5open();
#endif
#ifdef PROBE_HDF5
    iconv_close(iconv_open("UTF-8", "UTF-16"));
#endif
    return MPI_Init(NULL, NULL);
}
