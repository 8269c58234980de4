// Reads a thread's counters from the sampling thread, and shares what they count among its samples. The
// thread itself does nothing for this.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "recorder/sampling/watch.h"

namespace mpitap::recorder {

class ThreadCounts {
 public:
  // The program's own counters have one value for all threads, which goes to the one `withProgram`.
  ThreadCounts(Watch& watch, int tid, bool withProgram);

  // Belongs right after each snapshot.
  void read();
  // What was counted up to the sample's time and is in no earlier sample.
  journal::SampleCounts takeFor(const Sighting& seen);

 private:
  struct Source {
    std::unique_ptr<collectors::CounterSet> set;
    std::vector<std::size_t> places;  // of its counters among a sample's counts
  };
  struct Reading {
    Nanoseconds time;
    journal::SampleCounts values;
  };

  void open(const std::vector<std::string>& names, std::size_t firstPlace, int tid);
  void read(Source& source, journal::SampleCounts& values);

  SampleLog& log_;
  std::vector<Source> sources_;
  journal::SampleCounts unread_;  // the values of counters that no source has
  // The first is at the latest sample, or at the start.
  std::deque<Reading> readings_;
};

}  // namespace mpitap::recorder
