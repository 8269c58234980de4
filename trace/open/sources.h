// What a Job keeps for its streams. Only this folder includes it.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "journal/read/block_reader.h"
#include "journal/read/time_index.h"
#include "trace/clocks/clock.h"
#include "trace/job.h"
#include "trace/read/recount.h"

namespace mpitap::trace {

constexpr std::uint32_t kUndefined = ~std::uint32_t{0};

// A communicator, window or file, as one rank sees it.
struct Object {
  std::uint32_t id = kUndefined;  // the job's
  std::uint32_t localSize = 0;
  std::uint32_t peerCount = 0;
  ObjectKind kind = ObjectKind::Communicator;
  const Rank* peers = nullptr;  // the remote group, if there is one

  bool hasPeer(std::int32_t peer) const { return static_cast<std::uint32_t>(peer) < peerCount; }
};

struct RankSource {
  std::vector<journal::ThreadSnapshot>
      threads;  // one for each location; none if another process reads the rank
  // By the journal's ids: the job's, or kUndefined.
  std::vector<SiteId> sites;
  std::vector<std::uint32_t> groups;
  std::vector<std::uint32_t> phases;
  std::vector<Object> objects;
  // How many values its counter records have, and which of them are those of Process::counters.
  std::size_t recordedCounters = 0;
  std::vector<std::size_t> keptCounters;
  // Stands for every site whose definition is lost.
  SiteId unknownSite = kUndefined;
  std::vector<journal::LiveSnapshot> live;  // one for each location; a position's site is the job's
  AnchorSpan anchors;
  std::uint32_t version = journal::kFormatVersion;  // of its journal
  std::uint32_t clock = 0;
  std::uint64_t token = 0;
  std::uint64_t sampleBytes =
      UINT64_MAX;             // later samples are newer than the calls, and would show a standstill
  bool reachedLimit = false;  // of --max-size
  // What the index gave for the latest ReadOptions::from. A folder may be unable to keep the index itself.
  mutable Time resumeFrom = 0;
  mutable std::optional<journal::ResumePoint> resumePoint;
};

struct Job::Sources {
  std::vector<std::unique_ptr<RankSource>> ranks;  // null where the journal is missing or not read
  std::vector<Clock> clocks;
  std::vector<ClockCorrection> corrections;
  std::int64_t origin = 0;
  std::map<std::pair<CommunicatorId, Rank>, Neighbours> neighbours;
  std::vector<std::uint32_t> readers;  // by rank, the process that reads it
  std::vector<std::uint32_t> parts;    // by rank, into Job::parts
  bool hasGaps = false;
  bool hasUnmarkedGaps = false;
  bool mayCancel = false;                 // some rank may have called MPI_Cancel
  std::vector<journal::Ticks> lastTicks;  // by clock; only if a rank did not finalize
  mutable std::atomic<std::uint64_t> bytesRead = 0;

  // The time of the last event; 0 if all ranks finalized, as only unfinished calls need it.
  Time end() const;
  // The time of the rank's last call that was only counted, if its tail tells; or 0.
  Time lastCounted(Rank rank) const;
  // Only a damaged trace needs it.
  const Recount& recountOf(const Job& job) const;

 private:
  mutable std::once_flag recounted_;
  mutable Recount recount_;
};

// Fills in Sources::lastTicks.
void findLastTicks(Job::Sources& sources, support::WorkerGroup& processes);

}  // namespace mpitap::trace
