// Starts a thread's counters, and carries them on from the threads that had its recorder before.
#include "recorder/output/output.h"
#include "recorder/state.h"
#include "recorder/thread/recorder.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

// The first thread finds out which counters work, and the others take the same or none.
void Recorder::startCounters() {
  wantsCounters_ = false;
  countersBefore_ = countersNow_;
  static const std::vector<std::string>& working = *[&] {
    std::vector<std::string> complaints;
    counters_ = std::make_unique<collectors::CounterSet>(state().settings().counters, complaints);
    if (!collectors::whyNoCounters().empty())
      complaints.push_back("counters are left out: " + collectors::whyNoCounters());
    for (std::size_t i = 0; i < complaints.size(); ++i)
      output().remark("counter-" + std::to_string(i), complaints[i]);
    output().define(journal::Counters{counters_->names()});
    return new std::vector(counters_->names());
  }();
  std::vector<std::string> complaints;
  if (!counters_) counters_ = std::make_unique<collectors::CounterSet>(working, complaints);
  if (!complaints.empty()) output().remark("thread-counters", "a thread has no counters: " + complaints[0]);
  if (working.empty() || counters_->names() != working) counters_.reset();
}

void Recorder::forgetCounters() {
  static_cast<void>(
      counters_.release());  // NOLINT(*-unused-return-value): closing them would stop the parent's
  wantsCounters_ = !state().settings().counters.empty();
}

std::span<const std::int64_t> Recorder::addToEarlier(std::span<const std::int64_t> values, bool hadFailed) {
  if (counters_->hasFailed() && !hadFailed) {
    slowPath([] { output().lose("the counters can no longer be read, and stand still from here on"); });
  }
  for (std::size_t i = 0; i < values.size(); ++i)
    __builtin_add_overflow(countersBefore_[i], values[i], &countersNow_[i]);
  return {countersNow_.data(), values.size()};
}

}  // namespace mpitap::recorder
