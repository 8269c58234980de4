// Gives the ranks' definitions the job's ids, in the order of their first appearance: by rank, then by the
// rank's own id. What contradicts itself or another rank stays undefined.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "trace/open/rank_journal.h"
#include "trace/open/sources.h"

namespace mpitap::trace {

// Call paths before their symbols are known.
struct RawPaths {
  struct Frame {
    std::uint32_t module;  // into `modules`, or kUndefined
    std::uint64_t address;
    std::uint32_t script = kUndefined;  // into `scripts`, for a frame that has no module
  };
  std::vector<journal::Module> modules;
  std::vector<journal::ScriptFrame> scripts;
  std::vector<Frame> frames;  // what Site::frames refers to, until resolveFrames()
  std::set<std::pair<std::uint32_t, std::string>> calls;  // each site's innermost frame, and its function
};

class Catalogue {
 public:
  // The job has its processes.
  Catalogue(Job& job, Job::Sources& sources);

  void add(Rank rank, const RankJournal& journal, RankSource& source);
  // Follows the last rank, since any may have found that a counter is no count.
  void addCounters();
  const RawPaths& paths() const { return paths_; }

 private:
  template <class Key>
  using Ids = absl::flat_hash_map<Key, std::uint32_t>;
  struct Adding;

  void addSites(Adding& adding);
  void addLiveStates(Adding& adding);
  SiteId siteId(const std::string& function, std::vector<std::uint32_t> frames);
  std::uint32_t groupId(const std::vector<journal::RankRun>& runs);
  void addObjects(Adding& adding);
  Object define(const Adding& adding, const journal::Communicator& communicator);
  Object define(const Adding& adding, const journal::Window& window);
  Object define(const Adding& adding, const journal::File& file);
  void addNames(const Adding& adding);
  void addTopologies(const Adding& adding);

  Job& job_;
  Job::Sources& sources_;
  RawPaths paths_;
  Ids<std::string> functions_, phases_, counters_;
  Ids<std::tuple<std::string, std::string, std::uint64_t, std::int64_t>> modules_;
  Ids<std::pair<std::uint32_t, std::uint64_t>> frames_;
  Ids<std::tuple<std::string, std::string, std::int32_t, std::uint32_t>> scripts_;
  Ids<std::pair<std::uint32_t, std::vector<std::uint32_t>>> sites_;
  Ids<std::vector<std::int64_t>> groups_;
  Ids<std::uint64_t> communicators_, windows_, files_;
  std::vector<std::vector<std::uint32_t>> recordedCounters_;  // by rank, into the next
  std::vector<std::string> counterNames_;
  std::set<std::string> notCounts_;
  std::uint64_t members_ = 0;  // of all groups
};

}  // namespace mpitap::trace
