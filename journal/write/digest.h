// What must be kept of blocks that are to be dropped, so that those after them can still be read and matched,
// and a stuck job explained: totals, how many operations each channel had, and what reaches across an edge.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "journal/read/record_decoder.h"
#include "journal/write/digest_counts.h"
#include "journal/write/event_writer.h"
#include "journal/write/shared_endings.h"

namespace mpitap::journal {

class Digest {
 public:
  struct Rules {
    // For the blocks of segments, which were recorded. What it keeps stays in proportion to `room`, in bytes.
    static Rules forSegments(std::uint64_t room);
    // For calls that are only to be counted.
    static Rules forCounted(Unrecorded reason);
    // For a TimeIndex, which needs every channel.
    static Rules forIndex();

    Unrecorded reason;
    // If so, it keeps the call that began an open request. If not, it keeps all phases, and all calls that
    // end a recorded request, until it isCrowded() and written.
    bool wereRecorded;
    std::size_t mostOpen;
    DigestCounts::Limits counts;
    // So many late objects that are still in use may go to the journal for want of room in a checkpoint.
    std::size_t mostLateWritten = 0;
  };

  // `first` is the first block that it will get, which begins outside all calls.
  Digest(const BlockHeader& first, Recording recording, const Rules& rules, SharedEndings* shared = nullptr);
  Digest(const Digest&) = delete;
  Digest& operator=(const Digest&) = delete;

  void add(const Block& block);
  // The same, and `observer` gets each record too. It is defined in digest_reader.h.
  template <class Observer>
  void add(const Block& block, Observer& observer);
  // Of its own operations, from other threads.
  void add(const std::vector<Ending>& endings);
  void addLacks(const DigestLacks& lacks);
  // Goes on from a checkpoint, whose block is `first`.
  void resume(const CountingState::Checkpoint& checkpoint, const Block& block);

  // Of all blocks so far, as the start of a segment. The last must end outside all calls.
  struct Written {
    std::vector<std::byte> blocks;
    std::vector<Total> totals;
    DigestLacks lacks;
  };
  Written writeForSegment() const;
  // The same without totals, after the mark that began the counting. A call may be open.
  DigestLacks write(EventWriter& events) const;
  // The same in brief, for resume(). It lists so many open requests at most.
  DigestLacks writeCheckpoint(EventWriter& events, std::size_t mostOpen) const;
  // Forgets what write() has put in the journal.
  void goOnAfterWriting();
  bool isCrowded() const;
  std::size_t keptRecords() const { return kept_.size(); }

  std::size_t calledSites() const { return calledSites_.size(); }
  // Calls `take` once for each of those, with its total since the last time.
  void takeTotals(const auto& take) {
    for (const SiteId site : calledSites_) {
      const Total total = std::exchange(totals_[site], {});
      if (total.calls == 0 && total.bytes == 0) continue;  // a site that has only bytes may be listed twice
      take(Total{site, rules_.reason, total.calls, total.time, total.bytes});
    }
    calledSites_.clear();
  }
  // Adds the open calls to the totals, without any time.
  void countOpenCalls();

  // What a reader must know to begin with the next block. The counts are those since the last time.
  std::vector<Skipped> takeCounts();
  // Those that are not of messages, and lack nothing of this digest's calls.
  std::vector<Skipped> wholeCountsOfObjects() const;
  std::vector<Unended> openReceives() const;
  std::vector<std::uint32_t> openPhases() const;

  bool hasLostOrder() const { return lacks_.order; }
  const BlockHeader& first() const { return first_; }
  OperationId firstCounted() const { return firstCounted_; }
  OperationId nextOperation() const { return nextOperation_; }
  LivePosition position() const;
  const std::vector<OperationId>& awaited() const { return awaited_; }

 private:
  // When a call was made, and from where. A phase's mark has one too, without a site.
  struct CallSpan {
    std::uint64_t serial;
    Ticks enter;
    Ticks leave;
    SiteId site;
  };
  struct OpenCall {
    CallSpan span;
    Total* total;  // of its site
    OperationId firstOperation;
    bool mustVisit;  // its operations when it ends, which also resets this
  };

  // A receive is counted when it ends, and the others when they begin.
  struct Operation {
    OperationId id = EventWriter::kNoOperation;
    // The serial of a blocking one's call, whose leave therefore need not look for it; see isOpen().
    std::uint64_t lastCall = 0;
    Channel channel;  // as it was begun
    std::uint64_t
        number;  // a send's bytes; a collective's ordinal, from its Sequence or among those counted here
    std::int32_t root;
    std::uint8_t detail;  // a Mode or CollectiveKind
    bool request;
    bool keepable;          // its call and its one record say all of it
    CallSpan span;          // only the serial, unless it is keepable
    Collective collective;  // only if it is keepable

    void close() {
      id = EventWriter::kNoOperation;
      lastCall = 0;
    }
    bool isReceive() const {
      return channel.kind == SkippedKind::DroppedReceives || channel.kind == SkippedKind::NumberedReceives;
    }
  };
  // A probe or a window's synchronisation, which have no ids.
  struct Blocked {
    std::size_t depth;
    Unended what;
  };
  struct Late {
    LateObject object;
    bool freed;
  };

  using KeptRecord = std::variant<Send, Post, Collective, Unended, Received, Finished, PhaseMark>;
  struct Kept {
    CallSpan span;
    KeptRecord record;
  };

  template <bool IsUsual>
  struct Reader;
  template <bool IsUsual, class Observer>
  struct ObservedReader;
  class Writer;

  bool isOpen(const Operation& operation) const { return operation.lastCall > endedCalls_; }
  Operation* find(OperationId id);
  void forget(Operation& operation);
  template <class Start>
  [[gnu::always_inline]] Operation& open(const Start& start, const Channel& channel);
  void reopen(const Unended& unended);
  void setAside(Operation& operation);
  void end(const Ending& ending, Operation& operation);
  void endOther(const Ending& ending);
  void endEarlier(const Ending& ending, OperationId id);
  void takeBack(const Channel& channel);
  void synchronise(const WindowSync& sync);
  void endBlocked(bool happened);
  void mark(const PhaseMark& phase);
  void describe(const LateObject& object);
  void noteFreed(ObjectId object);
  Recording recordingInside() const;
  void endOperations(const OpenCall& call, Ticks time);
  bool endKept(const OpenCall& call, Ticks time);
  bool visit(Ticks time);
  template <class Observer>
  bool addUsualCalls(RecordDecoder& decoder, Observer& observer);
  std::size_t depth() const { return call_ - calls_.data(); }
  bool isInCall() const { return call_ != calls_.data(); }
  std::span<const OpenCall> openCalls() const { return std::span(calls_).subspan(1, depth()); }
  Total& total() { return *call_->total; }
  Total& countCalls(const OpenCall& call, std::uint64_t calls);
  void noteCalled(SiteId site);
  void makeRoomForTotal(SiteId site);

  Rules rules_;
  SharedEndings* shared_;
  BlockHeader first_;
  OperationId firstCounted_;  // the operations from here to the first block's have been written
  Recording recording_;
  Ticks time_;
  OperationId nextOperation_;
  std::uint64_t serial_ = 0;
  std::uint64_t endedCalls_ = 0;      // the serial when an outermost call last ended
  std::optional<Sequence> sequence_;  // of the next record
  DigestLacks lacks_;
  std::vector<Channel> inCheckpoint_;  // those that it was resumed with
  bool isResumed_ = false;
  bool evicted_ = false;              // open operations have been counted for lack of room
  std::array<OpenCall, 16> calls_{};  // the open ones come after one that stands for none
  OpenCall* call_ = calls_.data();    // the innermost
  std::vector<Blocked> blocked_;
  std::vector<OperationId> awaited_;
  LivePosition position_{};          // after the last call that has ended
  std::vector<Total> totals_;        // by site
  SiteId sites_ = 0;                 // their number
  std::vector<SiteId> calledSites_;  // whose totals have calls
  DigestCounts counts_;
  std::array<Operation, 128> recent_{};        // by id
  std::map<OperationId, Operation> longOpen_;  // those that had to leave it
  std::vector<Kept> kept_;                     // endings of recorded requests, and phases' marks
  std::vector<Ending> unendedsEndings_;
  std::vector<Kept> phases_;  // that are open, among recorded calls
  std::uint64_t phasesTooDeep_ = 0;
  std::vector<Late> late_;  // the oldest first
  std::size_t lateWritten_ = 0;
};

}  // namespace mpitap::journal
