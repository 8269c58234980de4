// The process's threads, as the sampler finds and loses them.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "recorder/sampling/watched_thread.h"

namespace mpitap::recorder {

class ThreadRoll {
 public:
  ThreadRoll(Watch& watch, int mpiThread);

  void collect();
  void look(Nanoseconds now);
  void finish();

  bool has(int tid) const { return threads_.contains(tid); }
  std::uint32_t indexOf(int tid);
  // Those that are readable after a snapshot.
  std::vector<int> descriptors() const;
  journal::Usage usage() const;

 private:
  static Nanoseconds programsCpuTime();
  void findNew(Nanoseconds now);
  void payForEnded(Nanoseconds now, bool last);
  void payPeriod(Sighting seen, Nanoseconds now);

  Watch& watch_;
  collectors::ProcessStatus process_;
  std::map<int, WatchedThread> threads_;
  Nanoseconds earlyCatchesPaidAt_ = 0;

  // CPU time that the process has used, and no living thread: short-lived ones spent it. It is shared among
  // the stacks that such threads were last seen with.
  Nanoseconds accounted_;
  Nanoseconds owed_ = 0;
  Nanoseconds owedSince_ = 0;
  std::deque<Sighting> ofEnded_;
  // The last moments of a long-lived thread are in that time too. Its stacks tell nothing of other threads.
  std::vector<Sighting> ofLongLived_;
  std::size_t turn_ = 0;
};

}  // namespace mpitap::recorder
