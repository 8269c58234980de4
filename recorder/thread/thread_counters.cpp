// Starts a thread's counters, and carries them on from the threads that had its recorder before.
#include "recorder/counter_choice.h"
#include "recorder/output/output.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

// The first thread finds out which counters work, and the others take the same or none.
void Recorder::startCounters() {
  wantsCounters_ = false;
  countersBefore_ = countersNow_;
  static const std::vector<std::string>& working = [&]() -> const std::vector<std::string>& {
    const std::vector<std::string>& names = workingCounters(&counters_);
    output().define(journal::Counters{names});
    return names;
  }();
  std::vector<std::string> complaints;
  if (!counters_) counters_ = std::make_unique<collectors::CounterSet>(working, complaints);
  if (!complaints.empty()) output().remark("thread-counters", "a thread has no counters: " + complaints[0]);
  if (working.empty() || counters_->names() != working) counters_.reset();
}

void Recorder::forgetCounters() {
  static_cast<void>(
      counters_.release());  // NOLINT(*-unused-return-value): closing them would stop the parent's
  wantsCounters_ = state().settings().readsCountersAtCalls();
}

std::span<const std::int64_t> Recorder::addToEarlier(std::span<const std::int64_t> values,
                                                     collectors::CounterSet::Troubles known) {
  if (const auto now = counters_->troubles(); now != known) [[unlikely]] {
    slowPath([&] {
      if (now.stopped != known.stopped) output().lose(wordsForStopped(counters_->namesOf(now.stopped)));
      for (const std::string& name : counters_->namesOf(now.fallen & ~known.fallen)) {
        output().define(journal::NotACount{name});
        output().remark("reading-" + std::to_string(std::hash<std::string>()(name)), wordsForFallen(name));
      }
    });
  }
  for (std::size_t i = 0; i < values.size(); ++i)
    __builtin_add_overflow(countersBefore_[i], values[i], &countersNow_[i]);
  return {countersNow_.data(), values.size()};
}

}  // namespace mpitap::recorder
