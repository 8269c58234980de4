// What one rank did in one slice of time, as tables: calls, message ends, parts in collectives, and the rest.
//
// The calls are in time order, and each has a run of entries that say which operations it starts and ends.
// An operation is one row from its start to its end, however many slices lie between them.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "support/outside_job/column.h"
#include "support/outside_job/prefetch.h"
#include "trace/events.h"

namespace mpitap::trace {

// Usually a whole call. A call is in several rows if something comes between its enter and its leave: a
// callback's call, a mark, another thread's row, or the end of the slice.
struct Call {
  enum Flag : std::uint16_t {
    kBegins = 1 << 0,      // at `enter`
    kEnds = 1 << 1,        // at `leave`
    kCompletes = 1 << 2,   // it ends a request or a receive, so it is no unsuccessful poll
    kFold = 1 << 3,        // see Leave
    kUnfinished = 1 << 4,  // see Leave
    kCutShort = 1 << 5,    // see Leave
    kCountersAtEnter = 1 << 6,
    kCountersAtLeave = 1 << 7,
    // Marks have no length, and neither begin nor end a call.
    kPhaseBegins = 1 << 8,  // `site` is the phase
    kPhaseEnds = 1 << 9,
    kRecording = 1 << 10,  // `site` is a Recording
    kJournalEnds = 1 << 11,
    kThreadsLast = 1 << 12,  // it ends its thread's last call
    kNewThread = 1 << 13,    // the first row of a thread that takes the location of one that has ended
  };

  Time enter;
  Time leave;
  SiteId site;
  LocationId location;
  std::uint32_t entriesEnd;  // its entries begin where the previous row's end
  std::uint16_t depth;       // 0, unless a callback made the call
  std::uint16_t flags;

  bool has(unsigned anyOf) const { return (flags & anyOf) != 0; }
};

// Whether a rank's operations can be followed.
enum class RankStatus : std::uint8_t {
  Recording,
  Paused,        // it will say what it skipped
  OrderUnknown,  // for good: it is past its size limit, or a count of its operations is lost, or it has no
                 // journal
  Ended,
};

// Among a call's entries, those that start something come first. One that blocks also ends in its call.
struct Entry {
  enum Kind : std::uint32_t {
    kNothing,  // MPI refused the operation
    kSendStarts,
    kReceiveStarts,
    kCollectiveStarts,
    kOtherStarts,
    // These three belong to no call, and only matching needs them.
    kUnrecordedReceive,  // posted while paused
    kSkipped,            // into `others`
    kStatus,             // `row` is a RankStatus
    kSendEnds,
    kReceiveEnds,
    kCollectiveEnds,
    kOtherEnds,
  };

  Entry() = default;
  Entry(Kind kind, std::uint32_t row) : bits_(row << 4 | kind) {}
  Kind kind() const { return static_cast<Kind>(bits_ & 15); }
  std::uint32_t row() const { return bits_ >> 4; }
  bool ends() const { return kind() >= kSendEnds; }
  bool operator==(const Entry&) const = default;

 private:
  std::uint32_t bits_;
};

// How an operation ends. The reader may know that before the slice in which it does.
enum class State : std::uint8_t { Open, Completed, Cancelled, Freed, Refused };

// What every operation has.
struct Operation {
  static constexpr std::uint32_t kUntilEnded = ~std::uint32_t{0};

  Time started;
  SiteId site;
  LocationId location;
  std::uint32_t lastSlice = 0;  // that refers to this row
  State state;
  bool request : 1;     // it ends in a later call
  bool unordered : 1;   // a digest hides where it stands among another thread's operations
  bool queued = false;  // matching still needs the row
  bool foreseen;        // the state is final, even if it is Open
};

// A send, or a receive. Once a receive is Completed, peer, tag and bytes are those of what arrived.
struct MessageEnd : Operation {
  OperationId operation;
  std::uint64_t bytes;
  CommunicatorId communicator;
  Rank peer;  // or kForeignRank, or kAny
  std::int32_t localPeer;
  std::int32_t tag;
  std::uint32_t series;  // see Message
  Mode mode;
  bool anySource;
  bool anyTag;
  bool unrecorded;

  bool resolved() const { return peer != kAny && tag != kAny; }
};

// What the collectives that are numbered together have in common.
struct CollectiveSeries {
  ObjectKind on;
  std::uint32_t object;
  std::uint32_t series;  // see Collective

  bool operator==(const CollectiveSeries&) const = default;
  auto operator<=>(const CollectiveSeries&) const = default;  // NOLINT(*-use-nullptr): there is no pointer
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const CollectiveSeries& key) {
    return Hash::combine(std::move(hash), key.on, key.object, key.series);
  }
};

// A rank's part in a collective. A fence, the freeing of a window and collective I/O each count as a barrier
// on their window or file, and are among the `others` too.
struct CollectivePart : Operation {
  Collective collective;
  CollectiveSeries of;
  std::uint32_t
      counted;  // the journal's id of the object, if the reader counted the ordinal; for taking that back
};

struct Fold {
  std::uint64_t calls;
  Time loopEnd;
};

// Operations that take their places in an order, and were not recorded.
struct SkippedMessages {
  std::uint64_t count;
  CommunicatorId communicator;
  Rank peer;
  std::int32_t tag;
  std::uint32_t series;
  bool sends;
  bool dropped = false;  // see journal::SkippedKind
};

struct SkippedCollectives {
  CollectiveSeries of;
  std::uint64_t first;
  std::uint64_t count;
};

// Awaited, Created and Fold only end. Probe, PeerCounts and an RmaOperation without a request only start.
struct OtherOperation : Operation {
  std::variant<Probe, PeerCounts, RmaOperation, WindowSync, FileAccess, Created, Awaited, Fold,
               SkippedMessages, SkippedCollectives>
      what;
  std::uint64_t moved;  // bytes that a FileAccess read or wrote
  Entry collective;     // the end of its CollectivePart, if that ends with it
};

// Rows keep their places. The place of one that no slice needs any more is given to a new one.
template <class Row>
class Table {
 public:
  Row& operator[](std::uint32_t row) { return rows_[row]; }
  const Row& operator[](std::uint32_t row) const { return rows_[row]; }
  std::uint32_t size() const { return size_; }

  // The caller fills the row.
  [[gnu::always_inline]] std::uint32_t add() {
    while (next_ < size_ && neededFrom(rows_[next_], slice_)) ++next_;
    if (next_ == size_) [[unlikely]]
      resize(size_ + size_ / 4 + 4);
    rows_[next_].lastSlice = slice_;
    return next_++;
  }

  void beginSlice(std::uint32_t slice) {
    slice_ = slice;
    // Work may move from rank to rank, and each would keep the room of its busiest slice.
    if (std::uint32_t size = size_; size > 4 * next_ + 64) {
      while (size > 0 && !neededFrom(rows_[size - 1], slice)) --size;
      if (2 * size < size_) resize(size);
    }
    next_ = 0;
  }

  [[gnu::always_inline]] void prefetch() const { support::prefetch(std::span(rows_)); }

  // Calls visit(index, row) for the rows that later slices need.
  void forEachKept(const auto& visit) const {
    for (std::uint32_t row = 0; row < size_; ++row) {
      if (neededFrom(rows_[row], slice_ + 1)) visit(row, rows_[row]);
    }
  }

 private:
  static bool neededFrom(const Row& row, std::uint32_t slice) { return row.lastSlice >= slice || row.queued; }

  [[gnu::noinline]] void resize(std::uint32_t size) {
    rows_.reserve(size);
    rows_.resize(size_ = size);
    rows_.shrink_to_fit();
  }

  std::vector<Row> rows_;
  std::uint32_t size_ = 0;
  std::uint32_t next_ = 0;
  std::uint32_t slice_ = 0;
};

class RankTables {
 public:
  Rank rank = 0;
  Table<MessageEnd> sends;
  Table<MessageEnd> receives;
  Table<CollectivePart> collectives;
  Table<OtherOperation> others;

  std::span<const Call> calls() const { return {calls_.begin(), callCount_}; }

  [[gnu::always_inline]] void prefetch() const {
    support::prefetch(calls());
    support::prefetch(entries_.from(0));
    sends.prefetch();
    receives.prefetch();
  }

  // Calls visit(call, entries) for each row.
  [[gnu::always_inline]] void forEachCall(const auto& visit) const {
    const Entry* const all = entries_.begin();
    std::uint32_t begin = 0;
    for (const Call& call : calls()) {
      visit(call, std::span<const Entry>(all + begin, all + call.entriesEnd));
      begin = call.entriesEnd;
    }
  }

  std::span<const Entry> entriesOf(const Call& call) const {
    const std::uint32_t begin = &call == calls_.begin() ? 0 : (&call - 1)->entriesEnd;
    return {entries_.begin() + begin, entries_.begin() + call.entriesEnd};
  }

  // Of a row that ends a call. One that is no fold stands for one call.
  [[gnu::always_inline]] Fold foldOf(const Call& call) const {
    return call.has(Call::kFold) ? std::get<Fold>(others[entries_[call.entriesEnd - 1].row()].what)
                                 : Fold{1, call.leave};
  }

  // The values so far of the rank's Process::counters, at kCountersAtEnter or kCountersAtLeave; or none.
  std::span<const std::int64_t> counters(const Call& call, Call::Flag when) const {
    if (!call.has(when)) return {};
    const std::size_t column = 2 * (&call - calls_.begin()) + (when == Call::kCountersAtLeave ? 1 : 0);
    return {&counters_[column * counterCount_], counterCount_};
  }

  // The row that an entry names, if it names one.
  Operation* operationOf(Entry entry);

 private:
  friend class RankReader;
  friend class OperationReader;

  // These also hold what has been read beyond the slice.
  support::Column<Call> calls_;
  support::Column<Entry> entries_;
  std::vector<std::int64_t> counters_;
  std::size_t callCount_ = 0;
  std::size_t counterCount_ = 0;
};

inline Operation* RankTables::operationOf(Entry entry) {
  switch (entry.kind()) {
    case Entry::kSendStarts:
    case Entry::kSendEnds: return &sends[entry.row()];
    case Entry::kReceiveStarts:
    case Entry::kUnrecordedReceive:
    case Entry::kReceiveEnds: return &receives[entry.row()];
    case Entry::kCollectiveStarts:
    case Entry::kCollectiveEnds: return &collectives[entry.row()];
    case Entry::kOtherStarts:
    case Entry::kSkipped:
    case Entry::kOtherEnds: return &others[entry.row()];
    default: return nullptr;
  }
}

}  // namespace mpitap::trace
