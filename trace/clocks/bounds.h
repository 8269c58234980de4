// What a job's own communication says of its clocks: nothing arrives before it was sent.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <tuple>
#include <vector>

#include "trace/clocks/timetable.h"

namespace mpitap::trace {

// Times on two clocks, the first of which was truly the earlier.
struct Bound {
  Time cause;
  Time effect;
};

// The bounds from one clock to another that a pair of straight lines could touch.
struct ClockLink {
  std::uint32_t from;
  std::uint32_t to;
  std::vector<Bound> bounds;

  static auto fields(auto& l) { return std::tie(l.from, l.to, l.bounds); }
};

// Links come sorted by their clocks. `sheets` has all or none of those with any one key, and `read` fills in
// a sheet's bytes.
std::vector<ClockLink> boundsIn(std::vector<Sheet> sheets,
                                const std::function<void(const Sheet&, std::span<std::uint8_t>)>& read);
std::vector<ClockLink> joinLinks(const std::vector<std::vector<ClockLink>>& parts);

// Reads the whole job. The leading process gets the links.
std::vector<ClockLink> boundsOfAllMessages(const Job& job);

}  // namespace mpitap::trace
