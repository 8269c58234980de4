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

// Counters of the thread that makes the set. Only that thread may use it.
class CounterSet {
 public:
  // Starts those that it can, and adds a complaint for each of the others.
  CounterSet(const std::vector<std::string>& wanted, std::vector<std::string>& complaints);
  CounterSet(const CounterSet&) = delete;
  CounterSet& operator=(const CounterSet&) = delete;
  ~CounterSet();

  const std::vector<std::string>& names() const { return names_; }

  // In the order of names(). A counter that can no longer be read keeps its value. It is inlined, as the
  // processor mispredicts each return after a system call.
  [[gnu::always_inline]] std::span<const std::int64_t> read() {
    std::int64_t* next = values_.data();
    for (const Group& group : groups_) {
      failed_ = failed_ || !group.events->read(next);
      next += group.names.size();
    }
    return {values_.data(), names_.size()};
  }
  bool hasFailed() const { return failed_; }

 private:
  struct Group {
    int source;  // one of PAPI's components, or the kernel
    std::unique_ptr<EventGroup> events;
    std::vector<std::string> names;
  };

  std::string add(const std::string& name);

  std::vector<Group> groups_;
  std::vector<std::string> names_;
  CounterValues values_{};
  bool failed_ = false;
};

struct CounterList {
  std::vector<CounterInfo> working;
  std::vector<std::string> remarks;  // on what is missing, and why
};

// Tries every event that the kernel or PAPI knows.
CounterList listCounters();

}  // namespace mpitap::collectors
