#include "analysis/read_ahead.h"

#include <future>
#include <vector>

namespace mpitap::analysis {

trace::Remainder readAhead(const trace::Job& job,
                           const std::function<void(std::span<const trace::Event>)>& take) {
  constexpr std::size_t kBatch = 1 << 15;  // enough work to be worth starting a thread for
  trace::JobStream stream(job);
  std::vector<trace::Event> filling;
  std::vector<trace::Event> full;
  std::future<void> taking;
  do {
    filling.clear();
    while (const trace::Event* const event = filling.size() < kBatch ? stream.next() : nullptr)
      filling.emplace_back(*event).counters = {};
    if (taking.valid()) taking.get();
    std::swap(filling, full);
    taking = std::async(std::launch::async, std::cref(take), std::span<const trace::Event>(full));
  } while (full.size() == kBatch);
  taking.get();
  return stream.remainder();
}

}  // namespace mpitap::analysis
