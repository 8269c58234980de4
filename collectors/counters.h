// Counters by PAPI's names: the kernel's events, and all that PAPI can read.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "collectors/counters/event_group.h"
#include "journal/format/format.h"

namespace mpitap::collectors {

using CounterValues = std::array<std::int64_t, journal::kMaxCounters>;

// Why no counter can be read in this process; or empty.
const std::string& whyNoCounters();

// The counters of one thread. Only the thread that makes the set may use it. A counter either counts all the
// time or is known to have stopped, since none takes turns with another on the hardware.
class CounterSet {
 public:
  // A bit for each counter, in the order of names().
  struct Troubles {
    std::uint32_t stopped = 0;  // it can no longer be read, and keeps its value
    std::uint32_t fallen = 0;   // it has decreased, so it is no count

    bool operator==(const Troubles&) const = default;
  };

  // Starts those of the events and named sets that it can, and adds a complaint for the others.
  CounterSet(const std::vector<std::string>& wanted, std::vector<std::string>& complaints,
             int tid = kCallingThread);
  CounterSet(const CounterSet&) = delete;
  CounterSet& operator=(const CounterSet&) = delete;
  ~CounterSet();

  const std::vector<std::string>& names() const { return names_; }
  std::vector<std::string> namesOf(std::uint32_t bits) const;
  Troubles troubles() const { return troubles_; }

  // In the order of names(). It is inlined, as the processor mispredicts each return after a system call.
  [[gnu::always_inline]] std::span<const std::int64_t> read() {
    std::int64_t* next = values_.data();
    for (const Group& group : groups_) {
      if ((troubles_.stopped & group.bits) != 0 || !group.events->read(next)) troubles_.stopped |= group.bits;
      next += group.names.size();
    }
    if (doubted_ != 0) noticeFalls();
    return {values_.data(), names_.size()};
  }

 private:
  struct Group {
    CounterSource source;
    std::unique_ptr<EventGroup> events;
    std::vector<std::string> names;
    std::uint32_t bits = 0;
  };

  std::string add(const std::string& name, int tid);
  void start(std::vector<std::string>& complaints);
  void noticeFalls();

  std::vector<Group> groups_;
  std::vector<std::string> names_;
  CounterValues values_{};
  CounterValues earlier_{};
  std::uint32_t doubted_ = 0;  // those that may turn out to be readings
  Troubles troubles_;
};

// A sentence on those of the counters that miss some kinds of core; or nothing.
std::string warningAboutKindsOfCore(const std::vector<std::string>& working);

// The counters that the sampling thread can read for the others.
struct SampledCounters {
  std::vector<std::string> ofThread;
  std::vector<std::string> ofProgram;  // which has one value for all its threads

  bool empty() const { return ofThread.empty() && ofProgram.empty(); }
};

// Chooses among counters that work. They must fit on the hardware beside those that this thread is running.
SampledCounters chooseForSamples(const std::vector<std::string>& working);

struct CounterList {
  std::vector<CounterInfo> working;  // the named sets come first
  std::vector<std::string> remarks;  // on what is missing, and why
};

// Tries every event that the kernel or PAPI knows.
CounterList listCounters();

}  // namespace mpitap::collectors
