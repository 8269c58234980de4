// One rank's events as OTF2 records, in the order and at the places where Score-P puts them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "trace/survey.h"
#include "trace/workers.h"
#include "writers/otf2.h"
#include "writers/otf2_refs.h"

namespace mpitap::writers {

// Writes an events file for each of the rank's locations, and tells of each.
std::vector<Otf2Written> writeOtf2Events(const Otf2Refs& refs, trace::Rank rank,
                                         const std::filesystem::path& anchor, const trace::Survey* leaveOut,
                                         trace::SpareCore spare);

}  // namespace mpitap::writers
