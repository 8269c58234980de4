// One rank's events as OTF2 records, in the order and at the places where Score-P puts them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "trace/consistency.h"
#include "writers/otf2/refs.h"

namespace mpitap::writers {

// What the definitions need to know of one location's events.
struct LocationSummary {
  std::uint64_t events;
  std::uint64_t first;  // times
  std::uint64_t last;
  std::uint64_t unrecordedCalls;
};

struct SampledLocation {
  std::string name;
  LocationSummary summary;

  static auto fields(auto& l) { return std::tie(l.name, l.summary); }
};

struct RankSummary {
  std::vector<LocationSummary> locations;  // as Process::locations
  std::vector<SampledLocation> sampled;    // the further SampledRows
  std::vector<ContextNode> contexts;       // that the rank numbered itself
  trace::MatchChecksum checksum;

  static auto fields(auto& r) { return std::tie(r.locations, r.sampled, r.contexts, r.checksum); }
};

trace::MatchChecksum checksumOf(std::span<const RankSummary> ranks);

struct RankOrder {
  trace::Rank rank;
  OTF2_MetricRef metricClass;
  const trace::Consistency* leaveOut;
  const SampleRefs& samples;
  std::size_t writersOnHost;  // the ranks that are written there at the same time, with this one
};

// Writes the files of each of the rank's locations.
RankSummary writeRank(const EventContext& context, const RankOrder& order,
                      const std::filesystem::path& anchor);

}  // namespace mpitap::writers
