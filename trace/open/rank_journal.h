// Finds the journals of a folder's job, and reads what each rank defines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "journal/format/definitions.h"
#include "journal/read/block_reader.h"
#include "trace/job.h"

namespace mpitap::trace {

constexpr Rank kMostRanks = 1 << 20;

struct Roster {
  Rank size = 0;
  std::vector<Rank> present;           // sorted
  std::vector<Rank> unreadable;        // nothing tells whose journals these are
  std::vector<Rank> strangers;         // another job's journals
  std::vector<std::uint32_t> readers;  // by rank, the process that is to read it
  std::vector<std::uint32_t> parts;    // by rank, the folder that holds it
};

// `parts` are the traces' folders. Processes that see the same journals share them evenly. Throws Unreadable.
Roster findJournals(const std::vector<std::string>& parts, std::optional<Rank> onlyRank,
                    support::WorkerGroup& processes);

// Nothing unless the rank's definitions begin as they should. Throws Unreadable for a newer format.
std::optional<journal::Process> readProcess(const std::string& folder, Rank rank);

class RankJournal {
 public:
  // What every process must know of a thread.
  struct ThreadSummary {
    std::uint32_t index;
    std::uint64_t bytes;
    bool hasEvents;
    bool hasTail;
    bool cutOff;
    bool spoolSeen;
    bool foreignSeen;
    bool dropped;    // a digest stands for some of its blocks
    bool orderLost;  // by that digest
    journal::LiveSnapshot live;
    bool tailIsCopy;
    journal::CopyState copyState;  // if so

    static auto fields(auto& t) {
      return std::tie(t.index, t.bytes, t.hasEvents, t.hasTail, t.cutOff, t.spoolSeen, t.foreignSeen,
                      t.dropped, t.orderLost, t.live, t.tailIsCopy, t.copyState);
    }
  };

  RankJournal() = default;
  RankJournal(const std::string& folder, Rank rank);

  // See OpenOptions::outline. Throws Unreadable if the definitions do not tell when MPI started and ended.
  void reduceToOutline();

  // In the order of the file.
  template <class Kind>
  const std::vector<Kind>& all() const {
    return std::get<std::vector<Kind>>(definitions_);
  }

  std::vector<ThreadSummary> threads;
  std::vector<journal::ThreadSnapshot> snapshots;  // these stay with the process that took them
  std::uint64_t idLimit = 0;                       // an id from here on cannot be true of a file of this size
  std::uint64_t unknown = 0;                       // definitions that only a newer mpitap knows
  std::uint32_t version = journal::kFormatVersion;
  bool damaged = false;
  std::uint64_t sampleBytes = UINT64_MAX;  // that a running rank had when those snapshots were taken

  static auto fields(auto& j) {
    return std::tie(j.definitions_, j.threads, j.idLimit, j.unknown, j.version, j.damaged, j.sampleBytes);
  }

 private:
  template <class... Kinds>
  static std::tuple<std::vector<Kinds>...> listsOf(const std::variant<Kinds...>&);

  decltype(listsOf(journal::Definition{})) definitions_;
};

}  // namespace mpitap::trace
