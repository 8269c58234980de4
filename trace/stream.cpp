#include "trace/stream.h"

#include <optional>

#include "trace/job_events.h"
#include "trace/problems.h"
#include "trace/rank_events.h"

namespace mpitap::trace {
namespace {

template <class Events>
[[gnu::always_inline]] inline const Event* nextShown(Events& events) {
  while (const Slot* const slot = events.next()) {
    if (slot->role == Role::Shown) [[likely]]
      return &slot->event;
  }
  return nullptr;
}

}  // namespace

struct RankStream::State {
  Rank rank;
  std::optional<RankEvents> events;  // until the end
  Remainder remainder;

  [[gnu::noinline]] void end() {
    remainder = events->remainder();
    events.reset();
    RankProblems problems;
    for (const Problem& problem : std::exchange(remainder.problems, {})) problems.add(rank, problem);
    problems.appendTo(remainder.problems);
  }
};

RankStream::RankStream(const Job& job, Rank rank, const StreamOptions& options) : state_(new State{rank}) {
  if (job.sources().ranks[rank]) state_->events.emplace(job, rank, options);
}

RankStream::RankStream(RankStream&&) noexcept = default;

RankStream::~RankStream() = default;

const Event* RankStream::next() {
  if (!state_->events) return nullptr;
  const Event* const event = nextShown(*state_->events);
  if (event == nullptr) state_->end();
  return event;
}

const Remainder& RankStream::remainder() const { return state_->remainder; }

struct JobStream::State {
  std::optional<JobEvents> events;  // until the end
  Remainder remainder;

  [[gnu::noinline]] void end() {
    remainder = events->remainder();
    events.reset();
  }
};

JobStream::JobStream(const Job& job, const StreamOptions& options) : state_(std::make_unique<State>()) {
  state_->events.emplace(job, options, Times::Ordered);
}

JobStream::~JobStream() = default;

const Event* JobStream::next() {
  if (!state_->events) return nullptr;
  const Event* const event = nextShown(*state_->events);
  if (event == nullptr) state_->end();
  return event;
}

const Remainder& JobStream::remainder() const { return state_->remainder; }

}  // namespace mpitap::trace
