// What the system tells of how this process was launched.
#pragma once

#include "journal/format/definitions.h"

namespace mpitap::collectors {

// `size` is the number of ranks that MPI sees.
journal::Launch describeLaunch(int size);

// Libraries and settings are much the same in all ranks, so one of them asks for those.
journal::Surroundings describeSurroundings(bool withSoftware);

}  // namespace mpitap::collectors
