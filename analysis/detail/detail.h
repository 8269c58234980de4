// The job call by call, as the analyses saw it: for the page's timeline, and for the database.
//
// It is filled on the way through the analyses' two passes. Memory holds an index of under a byte for each
// call; the rest is in a temporary file. Each process has its own ranks.
#pragma once

#include <array>
#include <vector>

#include "analysis/detail/blocks.h"
#include "analysis/detail/call_lane.h"
#include "analysis/detail/worst.h"
#include "analysis/sampled/routines.h"

namespace mpitap::analysis {

// Each with what its blocks' `what` is.
enum class Layer : std::uint8_t {
  Calls,         // a CallSiteId
  Waits,         // a WaitKind
  CriticalPath,  // nothing
  Phases,        // the innermost
  Pauses,        // 0 if calls were only counted; 1 before a further thread's first call and after its last
  Samples,       // a SampleKey; a rank's main thread has them
  OtherSamples,  // those of all the rank's other threads, likewise
};
constexpr std::size_t kLayers = 7;

inline Merging mergingOf(Layer layer) {
  return layer >= Layer::Samples ? Merging::ByChance : Merging::Majority;
}

struct SampleKey {
  StackId stack;
  Activity activity;

  static SampleKey of(std::uint64_t what) {
    return {static_cast<StackId>(what / kActivities), static_cast<Activity>(what % kActivities)};
  }
  std::uint64_t what() const {
    return std::uint64_t{stack} * kActivities + static_cast<std::size_t>(activity);
  }
};

struct ThreadLanes {
  CallLane calls;
  Lane<SingleWait> waits;
  std::array<BlockLane, kLayers> layers;
  Time knownUntil = kForever;  // nothing tells what the thread did after that

  BlockLane& operator[](Layer layer) { return layers[static_cast<std::size_t>(layer)]; }
  const BlockLane& operator[](Layer layer) const { return layers[static_cast<std::size_t>(layer)]; }
};

// One thread may end what another has started, so messages are the rank's.
struct RankLanes {
  Lane<MessageRecord> sent;
  Lane<MessageRecord> received;
};

struct Detail {
  explicit Detail(const trace::Job& job)
      : store(job.locations.size()), threads(job.locations.size()), ranks(job.ranks()) {}

  ChunkStore store;
  std::vector<ThreadLanes> threads;  // by location
  std::vector<RankLanes> ranks;
  Worst worst;  // of the whole job, at the leader
};

}  // namespace mpitap::analysis
