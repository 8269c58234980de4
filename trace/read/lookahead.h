// Reads ahead to learn how requests end, when that lies beyond the slice and their place in the order depends
// on it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "journal/read/event_reader.h"
#include "trace/read/operation_table.h"

namespace mpitap::trace {

// How a receive, or a send with a request, ends.
struct Completion {
  enum class Kind : std::uint8_t { Received, Finished, Never };

  Kind kind = Kind::Never;
  Outcome outcome = Outcome::Completed;  // if Finished
  std::int32_t source = 0;               // the rest as in journal::Received
  std::int32_t tag = 0;
  std::uint64_t bytes = 0;

  static Completion of(const journal::Received& end) {
    return {Kind::Received, {}, end.source, end.tag, end.bytes};
  }
  static Completion of(const journal::Finished& end) { return {Kind::Finished, end.outcome}; }
};

// Which calls a thread is in. What a record says outside them is dropped, unless it is a digest's.
struct Nesting {
  static constexpr unsigned kDeepest = 1024;

  unsigned depth = 0;
  unsigned hidden = 0;  // open calls whose Enter is lost, or that lie too deep

  bool inCall() const { return depth != 0 && hidden == 0; }
  bool hidesNext() const { return hidden != 0 || depth == kDeepest; }
  void follow(const journal::Enter&) { ++(hidesNext() ? hidden : depth); }
  void follow(const journal::Leave&) { hidden != 0 ? --hidden : depth -= depth != 0 ? 1 : 0; }
  void follow(const journal::Fold&) { follow(journal::Leave{}); }
  void follow(const journal::CountedFold&) { follow(journal::Leave{}); }
  void follow(const journal::Gap& gap) { *this = {0, gap.openCalls}; }
  void follow(const auto&) {}
};

// Its memory grows with the requests that are open at once. Of those that begin and end on its way, it
// remembers only so many, and prefers the long-lived, which would cost most to look for again.
class RequestLookahead {
 public:
  // Returns whether it takes the ending. One that lies outside all calls counts only for an Unended.
  using Tell = std::function<bool(OperationId, const Completion&, bool inCall)>;

  // Where a thread's reading has got to.
  struct Position {
    journal::Ticks time;
    journal::EventReader reader;
    Nesting nesting;
  };

  // Goes on from `threads` until `wanted` has ended, and tells the completions of requests that began before
  // there. Returns false if it met the journal's end: those that it has not told of never end.
  bool search(std::vector<Position> threads, OperationId wanted, const Tell& tell);

  bool remembersAny() const { return known_.size() != 0; }
  // Forgets it too.
  std::optional<Completion> recall(OperationId id);

 private:
  struct Remembered {
    Completion completion;
    std::uint64_t life;  // in records
  };
  class Walk;

  std::size_t peakOpen_ = 0;
  OperationTable<Remembered> known_;
};

}  // namespace mpitap::trace
