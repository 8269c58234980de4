// The installed MPI's declarations. The build reads the list of functions from this file.
#pragma once

#include <mpi.h>

#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>  // Open MPI 4 has its persistent collectives here.
#endif
