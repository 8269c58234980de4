// Sets of counters by their purpose, for users who do not know what a processor's events are called.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace mpitap::collectors {

struct NamedSet {
  struct Member {
    const char* meaning;
    std::string_view events;  // that can stand for it, the best first
  };

  const char* name;
  std::span<const Member> members;  // the most useful first, since not all may fit
};

std::span<const NamedSet> namedSets();
// Null for the name of an event.
const NamedSet* findNamedSet(std::string_view name);

// Gives `add` each member's events until it takes one, for which it returns nothing. Returns a sentence on
// what the set lacks, or nothing.
std::string addMembers(const NamedSet& set, const std::function<std::string(const std::string&)>& add);

}  // namespace mpitap::collectors
