// What matching finds: messages with both their ends, and the ends and parts that lack their other side.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "trace/job.h"
#include "trace/tables.h"

namespace mpitap::trace {

// When and where an operation started.
struct Moment {
  Time time = -1;
  SiteId site = 0;
  LocationId location = 0;

  bool happened() const { return time >= 0; }
};

// An analysis may put a stamp on each start, which matching hands to the other side.
struct NoStamp {};

template <class Stamp>
struct Start : Moment {
  [[no_unique_address]] Stamp stamp;
};

// Unique in the job and never 0, from what the sender alone knows.
inline std::uint64_t messageId(const Job& job, LocationId sender, OperationId send) {
  return (send & ((OperationId{1} << journal::kSerialBits) - 1)) * job.locations.size() + sender + 1;
}

struct MatchedMessage {
  Moment send;
  OperationId sendOperation;
  std::uint64_t bytes;
  Time posted;
  Time received;
  LocationId receiver;  // the thread whose call completed it
  OperationId receiveOperation;
};

// MPICH gives no status for MPI_Isendrecv, so the journal has the size of its buffer. The send tells better.
struct ShortReceive {
  Rank rank;
  std::uint32_t row;
  OperationId operation;
  SiteId site;
  Time received;
  std::uint64_t bytes;
  std::uint64_t recordedBytes;
};

// Why an end of a message has no partner.
enum class Loss : std::uint8_t {
  Unrecorded,   // the other end is paused, past the limit, damaged or missing
  Foreign,      // it is in another job
  Freed,        // a receive that was freed while active, and its send
  Unsent,       // a receive completed, and the sender has no send for it
  Unreceived,   // no receive completed for this send
  Uncompleted,  // a receive that is still open at the end
};
constexpr std::size_t kLosses = 6;

// The messages between two ranks that MPI keeps in order, as the receiver sees them.
struct Channel {
  CommunicatorId communicator;
  Rank sender;
  std::int32_t tag;
  std::uint32_t series;

  bool operator==(const Channel&) const = default;
};

struct LostEnd {
  Rank rank;
  OperationId operation;
  Loss loss;
  bool sending;
  // Of a send.
  bool posted = false;  // a receive took its place on the channel, recorded or not
  LocationId location = 0;
  Rank receiver = 0;
  Channel channel = {};
  Moment start = {};
};

// Why a collective lacks a member.
enum class Absence : std::uint8_t {
  Unrecorded,  // the member was paused, past the limit, damaged or missing
  Foreign,     // it is in another job
  NeverCame,
  Disagrees,  // it made another kind of collective
};
constexpr std::size_t kAbsences = 4;

struct LostPart {
  Rank rank;
  OperationId operation;
  ObjectKind on;
  Absence absence;
};

// Where a rank stands, as far as matching has come.
struct RankCondition {
  bool paused = false;
  bool everPaused = false;
  bool orderUnknown = false;
  bool ended = false;

  void change(RankStatus status) {
    if (status == RankStatus::Recording || status == RankStatus::Paused)
      paused = status == RankStatus::Paused;
    everPaused |= paused;
    orderUnknown |= status == RankStatus::OrderUnknown;
    ended |= status == RankStatus::Ended;
  }
  // Nothing that it does from here on will be placed.
  bool silent() const { return orderUnknown || ended; }
  // It may have done what the trace does not show. Operations with numbers of their own leave no count at a
  // pause's end.
  bool mayHide(bool numbered) const { return orderUnknown || paused || (numbered && everPaused); }
};

struct MatchCounts {
  std::uint64_t messages = 0;  // with both ends
  std::uint64_t resized = 0;   // whose ends disagree on the size
  // Receives whose message an earlier one may have taken, which has a wildcard and never showed what it got.
  std::uint64_t doubtful = 0;
  std::uint64_t early = 0;  // messages that arrive before they were sent
  Time earliest = 0;        // by how much, at most
  std::array<std::uint64_t, kLosses> losses{};
  std::array<std::uint64_t, kAbsences> absences{};
};

// What one worker has found.
struct MatchOutcomes {
  // In the latest slice.
  std::vector<MatchedMessage> messages;      // only if asked for
  std::vector<MatchedMessage> notAfterSend;  // those whose arrival the clocks put at their send or before
  std::vector<ShortReceive> shortReceives;   // whose rows have their true sizes only after the exchange
  std::vector<LostEnd> lostEnds;
  std::vector<LostPart> lostParts;
  // In all so far.
  MatchCounts counts;
  std::vector<std::uint8_t> lossesByRank;  // a bit for each Loss

  void lose(const LostEnd& end) {
    lostEnds.push_back(end);
    ++counts.losses[static_cast<std::size_t>(end.loss)];
    lossesByRank[end.rank] |= 1U << static_cast<unsigned>(end.loss);
  }
  void lose(const LostPart& part) {
    lostParts.push_back(part);
    ++counts.absences[static_cast<std::size_t>(part.absence)];
  }
};

class Slices;

struct MatchSummary {
  MatchCounts counts;
  std::vector<Problem> problems;  // the job's own, and all that reading and matching met
};

// Adds up all workers' outcomes, after the last slice.
MatchSummary summarise(Slices& slices, const MatchOutcomes& found);

}  // namespace mpitap::trace
