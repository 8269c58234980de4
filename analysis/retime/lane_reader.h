// Goes through one thread's runs in the graph as they really were, without following any dependency.
#pragma once

#include "analysis/retime/graph.h"

namespace mpitap::analysis {

// Times count from the run's start, leave out what the filters do, and are stretched by each slice's weight.
class LaneReader {
 public:
  // Calls pass(region, length, span) with each vertex's computing, and wait(span) with each wait. A region's
  // number is its worker's, and the length is not stretched.
  [[gnu::always_inline]] void read(const Graph::Run& run, double weight, const auto& pass, const auto& wait) {
    const auto stretched = [weight](auto time) {
      return static_cast<Time>(weight * static_cast<Time>(time));
    };
    for (const std::byte* next = run.records; next != run.records + run.bytes;) {
      const Record record = Record::take(next);
      if (record.type == RecordType::Vertex) {
        const Span computing{now_, now_ + stretched(record.second)};
        pass(static_cast<std::uint32_t>(record.first), static_cast<Time>(record.second), computing);
        waitedUntil_ = callBegin_ = computing.end;
        now_ = computing.end + stretched(record.third);
      } else if (record.type == RecordType::Dependency) {
        const Time until = std::min(callBegin_ + stretched(journal::unzigzag(record.third)), now_);
        if (until > waitedUntil_) wait(Span{std::exchange(waitedUntil_, until), until});
      } else if (record.type == RecordType::Local) {
        now_ += stretched(record.first);
      } else if (static_cast<RareRecord>(record.first) == RareRecord::Polled) {
        waitedUntil_ = callBegin_ = (record.third != 0 ? callBegin_ : now_) - stretched(record.second);
      }
    }
  }

 private:
  Time now_ = 0;
  Time callBegin_ = 0;
  Time waitedUntil_ = 0;
};

}  // namespace mpitap::analysis
