// Reads one rank's calls by themselves, without their operations, for a pass that needs no other rank.
#pragma once

#include "analysis/scope.h"
#include "trace/read/rank_reader.h"

namespace mpitap::analysis {

class RankRows {
 public:
  RankRows(const Scope& scope, Rank rank, bool countsAsProgress)
      : reader_(scope.job, rank,
                {.operations = false,
                 .countsAsProgress = countsAsProgress,
                 .from = scope.toRead.begin,
                 .readSize = journal::kLargestRead /
                             std::min<std::size_t>(scope.job.processes[rank].locations.size(), 16)}) {}

  // The next few rows; null after the last.
  const trace::RankTables* next() {
    constexpr std::size_t kCallsAtOnce = 512;  // they stay in the nearest cache
    if (reader_.exhausted()) return nullptr;
    reader_.read(kForever, kCallsAtOnce);
    reader_.cut(kForever);
    return &reader_.tables();
  }

  trace::Remainder remainder() const { return reader_.remainder(); }

 private:
  trace::RankReader reader_;
};

}  // namespace mpitap::analysis
