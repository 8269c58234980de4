// What a rank's digests say for a stuck job's report alone: the operations that are still open, and the
// counts that matching has no use for.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "journal/format/live_state.h"
#include "trace/job.h"

namespace mpitap::trace {

class CountedOperations {
 public:
  bool empty() const { return open_.empty() && blocked_.empty() && counts_.empty(); }
  bool isOpen(journal::OperationId id) const { return open_.contains(id); }

  void add(const journal::LateObject& object) { late_[object.id] = object; }
  void add(const journal::Skipped& skipped);
  // A communicator has had so many collectives.
  void setCollectives(journal::ObjectId communicator, std::uint64_t count);
  void add(journal::Unended operation, LocationId location);
  void await(journal::OperationId id, LocationId location);
  void end(const journal::Received& ending);
  void end(const journal::Finished& ending);

  // One for each of the rank's locations: what its tail says, and this.
  std::vector<journal::LiveSnapshot> addedToTails(const Job& job, Rank rank) const;

 private:
  struct Open {
    journal::Unended what;
    LocationId location;
    std::optional<LocationId> awaitedBy;
  };
  using Key = std::tuple<journal::SkippedKind, journal::ObjectId, std::int32_t, std::int32_t>;
  class Translator;

  std::uint64_t& count(journal::SkippedKind kind, const journal::Envelope& envelope) {
    return counts_[{kind, envelope.communicator, envelope.peer, envelope.tag}];
  }

  std::map<journal::OperationId, Open> open_;
  std::vector<Open> blocked_;  // those without ids
  std::map<Key, std::uint64_t> counts_;
  std::map<journal::ObjectId, journal::LateObject> late_;
};

}  // namespace mpitap::trace
