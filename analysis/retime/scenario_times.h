// A time or a factor in each of the scenarios of one sweep. Whole nanoseconds are exact up to 104 days.
#pragma once

#include <array>
#include <cstddef>

namespace mpitap::analysis {

// As many as fill a cache line.
constexpr std::size_t kScenariosAtOnce = 8;

class alignas(64) ScenarioTimes {
 public:
  ScenarioTimes() = default;
  explicit ScenarioTimes(double all) { pairs_.fill(Pair{all, all}); }
  [[gnu::always_inline]] explicit ScenarioTimes(const std::array<float, kScenariosAtOnce>& factors) {
    each([&](std::size_t at) __attribute__((always_inline)) {
      pairs_[at] = Pair{factors[2 * at], factors[2 * at + 1]};
    });
  }

  double operator[](std::size_t scenario) const { return pairs_[scenario / 2][scenario % 2]; }
  void set(std::size_t scenario, double value) { pairs_[scenario / 2][scenario % 2] = value; }

  [[gnu::always_inline]] void add(double time, const ScenarioTimes& factors) {
    each([&](std::size_t at) __attribute__((always_inline)) { pairs_[at] += time * factors.pairs_[at]; });
  }
  [[gnu::always_inline]] void add(const ScenarioTimes& other) {
    each([&](std::size_t at) __attribute__((always_inline)) { pairs_[at] += other.pairs_[at]; });
  }
  [[gnu::always_inline]] void raiseTo(const ScenarioTimes& other) {
    each([&](std::size_t at) __attribute__((always_inline)) {
      pairs_[at] = pairs_[at] > other.pairs_[at] ? pairs_[at] : other.pairs_[at];
    });
  }

 private:
  // Every processor that mpitap runs on has vectors of this size.
  using Pair = double __attribute__((vector_size(2 * sizeof(double))));

  [[gnu::always_inline]] static void each(const auto& visit) {
#pragma GCC unroll 8
    for (std::size_t at = 0; at < kScenariosAtOnce / 2; ++at) visit(at);
  }

  std::array<Pair, kScenariosAtOnce / 2> pairs_;
};

}  // namespace mpitap::analysis
