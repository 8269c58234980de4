// Reads ahead to learn how requests end, when they outlive a stream's window of events.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "trace/operation_table.h"
#include "trace/rank_cursor.h"

namespace mpitap::trace {

// How a receive, or a send with a request, ends.
struct Fate {
  enum class Kind : std::uint8_t { Received, Finished, Never };
  Kind kind = Kind::Never;
  Outcome outcome = Outcome::Completed;  // if Finished
  std::int32_t source = 0;               // the rest as in journal::Received
  std::int32_t tag = 0;
  std::uint64_t bytes = 0;

  static Fate of(const journal::Received& end) {
    return {Kind::Received, {}, end.source, end.tag, end.bytes};
  }
  static Fate of(const journal::Finished& end) { return {Kind::Finished, end.outcome}; }
};

// Its memory grows with the requests that are open at once. Of those that begin and end on its way, it
// remembers only so many, and prefers the long-lived, which would cost most to look for again.
class Scout {
 public:
  using Tell = std::function<void(OperationId, const Fate&)>;

  // A request that ends within `window` records needs no scout.
  explicit Scout(std::uint64_t window) : window_(window) {}

  // Goes on from `cursor` until `wanted` has ended, and tells the fates of requests that began before
  // `cursor`. Returns false if it met the journal's end: those that it has not told of never end.
  bool search(RankCursor cursor, OperationId wanted, const Tell& tell);

  bool remembersAny() const { return fates_.size() != 0; }
  // Forgets it too.
  std::optional<Fate> recall(OperationId id);

 private:
  struct Remembered {
    Fate fate;
    std::uint64_t life;  // in records
  };
  class Walk;

  std::uint64_t window_;
  std::size_t peakOpen_ = 0;
  OperationTable<Remembered> fates_;
};

}  // namespace mpitap::trace
