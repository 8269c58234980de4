// Events of one source that a thread reads together.
#pragma once

#include <cstdint>
#include <string>

namespace mpitap::collectors {

constexpr int kCallingThread = 0;  // in place of a thread's id
constexpr const char* kNoFreeCounter = "the processor has no free counter for it";

struct CounterSource {
  enum Scope : std::uint8_t { Thread, Program, Machine };

  int id = 0;  // one of PAPI's components, or below 0 for the kernel
  Scope scope = Machine;

  bool operator==(const CounterSource&) const = default;
};

struct FoundEvent {
  CounterSource source;
  std::string whyNot = {};  // empty if it can be recorded
};

class EventGroup {
 public:
  EventGroup() = default;
  EventGroup(const EventGroup&) = delete;
  EventGroup& operator=(const EventGroup&) = delete;
  virtual ~EventGroup() = default;

  // These two return why they failed, or nothing. An event that cannot be added leaves the others as they
  // were.
  virtual std::string add(const std::string& name) = 0;
  virtual std::string start() = 0;
  // Stores a value for each event, in the order of their adding. Returns false if it cannot.
  virtual bool read(std::int64_t* values) = 0;
};

struct CounterInfo {
  std::string name;
  std::string description;
};

}  // namespace mpitap::collectors
