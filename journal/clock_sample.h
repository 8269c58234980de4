// DIR/journal/RANK.sample: some of a rank's message ends, made from its journal after the job has ended.
// The file is an array of SampledEnd, and then its hashBytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mpitap::journal {

struct SampledEnd {
  std::uint64_t key;     // the same in all ranks that take part
  std::int64_t time;     // nanoseconds since the rank's first Anchor
  std::uint64_t effect;  // 1 for an arrival, 0 for what caused it
};

// A failure leaves a file that readClockSample() refuses.
void writeClockSample(const std::string& folder, int rank, const std::vector<SampledEnd>& ends);

// Nothing if it is missing or damaged.
std::optional<std::vector<SampledEnd>> readClockSample(const std::string& folder, int rank);

}  // namespace mpitap::journal
