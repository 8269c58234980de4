// The records of all a rank's threads, in time order. Copies are independent.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "trace/sources.h"
#include "trace/thread_cursor.h"

namespace mpitap::trace {

class RankCursor {
 public:
  explicit RankCursor(const RankSource& source) {
    const auto sites =
        source.unknownSite == kUndefined ? static_cast<SiteId>(source.sites.size()) : kUndefined;
    for (const journal::ThreadSnapshot& snapshot : source.threads) {
      const auto index = static_cast<std::uint32_t>(threads_.size());
      threads_.emplace_back(snapshot, index, sites);
      waiting_.emplace_back(source.threads.size() == 1 ? 0 : threads_.back().due(), index);
    }
    std::ranges::make_heap(waiting_, std::greater{});
  }

  // Steps while sink.wantsMore(). Returns false at the end.
  template <class Sink>
  [[gnu::always_inline]] bool run(Sink& sink) {
    while (sink.wantsMore()) {
      if (current_ == kUndefined && !chooseThread()) return false;
      ThreadCursor& thread = threads_[current_];
      const bool alone = waiting_.empty();
      bool more = true;
      do {
        more = thread.step(sink);
      } while (more && (alone || staysFirst(thread)) && sink.wantsMore());
      if (!more) current_ = kUndefined;
    }
    return true;
  }

  const std::vector<ThreadCursor>& threads() const { return threads_; }

 private:
  bool chooseThread() {
    if (waiting_.empty()) return false;
    std::ranges::pop_heap(waiting_, std::greater{});
    current_ = waiting_.back().second;
    waiting_.pop_back();
    return true;
  }

  [[gnu::noinline]] bool staysFirst(const ThreadCursor& thread) {
    const journal::Ticks due = thread.due();
    if (due <= waiting_.front().first) return true;
    waiting_.emplace_back(due, std::exchange(current_, kUndefined));
    std::ranges::push_heap(waiting_, std::greater{});
    return false;
  }

  std::vector<ThreadCursor> threads_;
  std::vector<std::pair<journal::Ticks, std::uint32_t>> waiting_;  // a heap, by when each thread is due
  std::uint32_t current_ = kUndefined;
};

}  // namespace mpitap::trace
