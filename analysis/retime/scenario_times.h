// A time or a factor in each of the scenarios of one sweep. Whole nanoseconds are exact up to 104 days.
#pragma once

#include <array>
#include <cstddef>

namespace mpitap::analysis {

// As many as fill a cache line.
constexpr std::size_t kScenariosAtOnce = 8;

// Of the first `Width` of them. A sweep with few scenarios then moves less memory.
template <std::size_t Width>
class alignas(Width * sizeof(double)) FirstScenarioTimes {
 public:
  FirstScenarioTimes() = default;
  explicit FirstScenarioTimes(double all) { pairs_.fill(Pair{all, all}); }
  [[gnu::always_inline]] explicit FirstScenarioTimes(const std::array<float, kScenariosAtOnce>& factors) {
    each([&](std::size_t at) __attribute__((always_inline)) {
      pairs_[at] = Pair{factors[2 * at], factors[2 * at + 1]};
    });
  }
  // Those that the other lacks are 0.
  template <std::size_t Other>
  [[gnu::always_inline]] explicit FirstScenarioTimes(const FirstScenarioTimes<Other>& other) {
    each([&](std::size_t at)
             __attribute__((always_inline)) { pairs_[at] = at < Other / 2 ? other.pairs_[at] : Pair{}; });
  }

  double operator[](std::size_t scenario) const { return pairs_[scenario / 2][scenario % 2]; }
  void set(std::size_t scenario, double value) { pairs_[scenario / 2][scenario % 2] = value; }

  template <std::size_t Other>
  requires(Other >= Width)
      [[gnu::always_inline]] void add(double time, const FirstScenarioTimes<Other>& factors) {
    each([&](std::size_t at) __attribute__((always_inline)) { pairs_[at] += time * factors.pairs_[at]; });
  }
  template <std::size_t Other>
  requires(Other >= Width) [[gnu::always_inline]] void add(const FirstScenarioTimes<Other>& other) {
    each([&](std::size_t at) __attribute__((always_inline)) { pairs_[at] += other.pairs_[at]; });
  }
  [[gnu::always_inline]] void raiseTo(const FirstScenarioTimes& other) {
    each([&](std::size_t at) __attribute__((always_inline)) {
      pairs_[at] = pairs_[at] > other.pairs_[at] ? pairs_[at] : other.pairs_[at];
    });
  }

 private:
  template <std::size_t Other>
  friend class FirstScenarioTimes;

  // Every processor that mpitap runs on has vectors of this size.
  using Pair = double __attribute__((vector_size(2 * sizeof(double))));

  [[gnu::always_inline]] static void each(const auto& visit) {
#pragma GCC unroll 8
    for (std::size_t at = 0; at < Width / 2; ++at) visit(at);
  }

  std::array<Pair, Width / 2> pairs_;
};

using ScenarioTimes = FirstScenarioTimes<kScenariosAtOnce>;

}  // namespace mpitap::analysis
