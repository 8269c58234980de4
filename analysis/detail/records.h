// What is kept of each single call, operation, message and wait.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "analysis/detail/coder.h"
#include "analysis/waits/wait_table.h"
#include "trace/tables.h"

namespace mpitap::analysis {

struct CallRecord {
  Time enter;
  Time leave;
  std::uint64_t folded;  // the polls that it stands for, or 0
  trace::SiteId path;
  std::uint32_t operations;
  std::uint16_t depth;
  bool unfinished;

  Span span() const { return {enter, leave}; }
};

// What a call starts, ends, or does from start to end.
struct OperationRecord {
  enum class Kind : std::uint8_t { Send, Receive, Probe, Collective, Transfer, FileAccess, Counter };
  enum class Part : std::uint8_t { Whole, Starts, Ends };

  Time entered;  // the call's
  Kind kind;
  Part part;
  trace::State state;
  std::uint8_t variety;  // a CollectiveKind, RmaKind or AccessKind
  Time age;              // from its start to the call's enter
  trace::OperationId id;
  std::uint32_t object;  // a communicator, window, file or counter
  Rank peer;             // or root, or target
  std::int32_t tag;      // or a collective's series
  std::int64_t place;    // a collective's ordinal, or an offset in the file
  std::int64_t bytes;    // of a collective or transfer, those sent; of a counter, its change
  std::int64_t bytesReceived;

  Span span() const { return {entered, entered}; }
  Time started() const { return entered - age; }
};

// A message with both its ends. Its sender and its receiver each keep it.
struct MessageRecord {
  Time sent;
  Time posted;
  Time received;
  LocationId from;
  LocationId to;
  std::uint64_t bytes;
  trace::OperationId operation;  // of the end that keeps it

  Span flight() const { return {sent, std::max(sent, received)}; }
  Span span() const { return {std::min(sent, posted), flight().end}; }
};

// How a Coder stores each.
auto changingOf(Is<CallRecord> auto& c) { return std::tie(c.enter, c.leave); }
auto recurringOf(Is<CallRecord> auto& c) {
  return std::tie(c.folded, c.path, c.operations, c.depth, c.unfinished);
}

auto changingOf(Is<OperationRecord> auto& o) { return std::tie(o.age, o.id, o.place); }
auto recurringOf(Is<OperationRecord> auto& o) {
  return std::tie(o.kind, o.part, o.state, o.variety, o.object, o.peer, o.tag, o.bytes, o.bytesReceived);
}

auto changingOf(Is<MessageRecord> auto& m) { return std::tie(m.sent, m.posted, m.received, m.operation); }
auto recurringOf(Is<MessageRecord> auto& m) { return std::tie(m.from, m.to, m.bytes); }

auto changingOf(Is<SingleWait> auto& w) { return std::tie(w.begin, w.end, w.causeTime); }
auto recurringOf(Is<SingleWait> auto& w) {
  return std::tie(w.outsideMpi, w.kind, w.location, w.site, w.cause, w.causePath);
}

}  // namespace mpitap::analysis
