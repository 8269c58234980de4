// A job's events in batches, read on another core while the last batch is being written.
#pragma once

#include <cstdint>
#include <future>
#include <span>
#include <vector>

#include "trace/stream.h"

namespace mpitap::writers {

class ReadAhead {
 public:
  explicit ReadAhead(trace::JobStream& stream);

  // Empty at the end. The events are valid until the next call.
  std::span<const trace::Event> next();

 private:
  struct Batch {
    std::vector<trace::Event> events;
    std::vector<std::int64_t> counters;
  };

  void startReading();
  void read(Batch& batch);

  trace::JobStream& stream_;
  Batch current_;
  Batch coming_;
  std::future<void> reading_;  // last, so that it ends before the batches do
};

}  // namespace mpitap::writers
