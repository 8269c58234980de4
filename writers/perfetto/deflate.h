// Perfetto reads packets that are compressed in zlib's format. zlib itself would take several times as long
// as all the rest, so this uses ISA-L.
#pragma once

#include <cstddef>
#include <span>

#include "support/outside_job/parcel.h"

namespace mpitap::writers::perfetto {

// Adds whole packets to `file`, as one compressed packet if it can.
void appendDeflated(std::span<const std::byte> packets, support::Parcel& file);

}  // namespace mpitap::writers::perfetto
