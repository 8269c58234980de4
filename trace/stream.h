// A job's events, one at a time. Memory grows with what is open at once, not with the trace's length,
// and no file stays open. Different streams may be read on different threads.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "trace/events.h"
#include "trace/job.h"

namespace mpitap::trace {

struct Survey;

// Calls that were counted and not recorded.
struct Total {
  LocationId location;
  SiteId site;
  journal::Unrecorded reason;
  std::uint64_t calls;
  Time time;
  std::uint64_t bytes;
};

// What a stream has learnt when it reaches its end.
struct Remainder {
  std::vector<Total> totals;
  std::vector<Problem> problems;  // damage, and in a JobStream whatever found no match
};

enum class Lookahead : bool { Off, On };

struct StreamOptions {
  Lookahead lookahead = Lookahead::On;  // see Send and Post; a JobStream always has it
  // Leaves out the operations that the survey lists, with their endings. Their calls stay.
  const Survey* leaveOut = nullptr;
};

// One rank's events in time order, all its threads merged.
class RankStream {
 public:
  RankStream(const Job& job, Rank rank, const StreamOptions& options = {});
  RankStream(RankStream&&) noexcept;
  ~RankStream();

  // Null at the end. The event is valid until the next call.
  const Event* next();
  const Remainder& remainder() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// All ranks' events in time order, with messages matched: a Send comes before its Received.
// A MessageId first appears in the Send or the Post, whichever is earlier. An end that is known to have
// no partner has kNoMessage; other ends may still turn out to have none.
class JobStream {
 public:
  explicit JobStream(const Job& job, const StreamOptions& options = {});
  ~JobStream();

  const Event* next();
  const Remainder& remainder() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mpitap::trace
