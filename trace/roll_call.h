// Follows each collective until all its members have entered it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "trace/job.h"

namespace mpitap::trace {

// Why a collective lacks a member.
enum class Absence : std::uint8_t {
  Unrecorded,  // the member was paused, past the limit, damaged or missing
  Foreign,     // it is in another job
  NeverCame,
  Disagrees,  // it made another kind of collective
};
constexpr std::size_t kAbsences = 4;

class RollCall {
 public:
  // Called for each member that did come.
  using OnAbsence = std::function<void(Rank, OperationId, Absence)>;

  RollCall(const Job& job, OnAbsence onAbsence);

  void enter(Rank rank, const Collective& collective);
  // A member made `count` collectives from `first` on, and recorded none.
  void skip(Rank rank, CommunicatorId communicator, std::uint64_t first, std::uint64_t count);
  // The rank's later collectives, if it has any, cannot be placed.
  void setBlind(Rank rank);
  void close();

 private:
  static constexpr std::uint64_t kNever = ~std::uint64_t{0};

  struct Instance {
    std::vector<std::pair<Rank, OperationId>> members;
    CollectiveKind kind;
    bool disagrees;
  };
  using Instances = std::map<std::uint64_t, Instance>;
  struct Series {
    Instances open;
    std::map<std::uint64_t, std::uint64_t> skipped;  // disjoint ranges of ordinals: first, and one past last
    std::uint64_t unknownFrom = kNever;              // the ordinal at which some member went blind
    std::size_t size = 0;
    bool foreign = false;
  };

  void giveUp(Series& series, std::uint64_t first, std::uint64_t end, Absence absence);

  const Job& job_;
  OnAbsence onAbsence_;
  std::vector<Series> series_;                                 // by communicator
  std::vector<std::map<CommunicatorId, std::uint64_t>> made_;  // by rank
  std::vector<bool> blind_;
  Instances::node_type spare_;  // saves an allocation for each collective
};

}  // namespace mpitap::trace
