// The fit of clocks to bounds alone, for rings whose messages go one way and that end in a barrier.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "trace/clocks/fit.h"

namespace mpitap::trace::fit_test {
namespace {

// The hosts are short of cores: most messages wait long, and so does the barrier.
class CrowdedRing {
 public:
  static constexpr double kLength = 5e8;
  static constexpr double kLatency = 1500;

  CrowdedRing(std::uint32_t hosts, unsigned seed, double mostOffset, double mostDrift, std::uint32_t hubs = 4)
      : random_(seed) {
    truth.resize(hosts);
    for (std::uint32_t host = 1; host < hosts; ++host)
      truth[host] = {mostOffset * (2 * share() - 1), mostDrift * (2 * share() - 1)};
    for (std::uint32_t host = 0; host < hosts; ++host) {
      for (int round = 0; round < 200; ++round) {
        const double sent = kLength * (1 + (round + share()) / 200);
        add(host, (host + 1) % hosts, sent, sent + kLatency * std::exp2(11 * share()));
      }
    }
    std::vector<double> leaves(hosts);
    for (double& leave : leaves) leave = 2 * kLength + 1e6 * share();
    for (std::uint32_t from = 0; from < hosts; ++from) {
      const double enter = 2 * kLength - 1e6 * share();
      for (std::uint32_t to = 0; to < hosts && std::min(from, to) < hubs; ++to)
        add(from, to, enter, leaves[to]);
    }
  }

  // It exchanges messages with host 0 alone.
  void addDistantHost(double offset, double drift, double latency) {
    const auto host = static_cast<std::uint32_t>(truth.size());
    truth.push_back({offset, drift});
    for (int round = 0; round <= 20; ++round) {
      const double sent = kLength * (1 + round / 20.0);
      add(0, host, sent, sent + latency);
      add(host, 0, sent, sent + latency);
    }
  }

  std::vector<ClockCorrection> fit() const { return fitClocks(truth.size(), joinLinks({links_})); }

  std::vector<ClockCorrection> truth;

 private:
  double share() { return std::ldexp(static_cast<double>(random_() >> 11U), -53); }
  Time reading(std::uint32_t host, double time) const {
    return std::llround((time - truth[host].offset) / (1 + truth[host].drift));
  }
  void add(std::uint32_t from, std::uint32_t to, double cause, double effect) {
    links_.push_back({from, to, {{reading(from, cause), reading(to, effect)}}});
  }

  std::mt19937_64 random_;
  std::vector<ClockLink> links_;
};

TEST(ClockFit, FindsNoDriftInACrowdedRingThatHasNone) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    for (const ClockCorrection& found : CrowdedRing(2 + seed % 8, seed, 0, 0).fit()) {
      EXPECT_TRUE(found.keepsOrder) << seed;
      EXPECT_NEAR(found.drift, 0, 5e-6) << seed;
      EXPECT_NEAR(found.offset + found.drift * 1.5 * CrowdedRing::kLength, 0, found.uncertainty) << seed;
    }
  }
}

TEST(ClockFit, FindsTheDriftOfADistantHostBesideACrowdedRing) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    CrowdedRing ring(4 + seed % 6, seed, 0, 0);
    const double latency = seed % 2 == 0 ? 40e3 : 140e3;
    ring.addDistantHost(seed % 4 < 2 ? 0 : 1e7, 4e-4, latency);
    const ClockCorrection found = ring.fit().back();
    EXPECT_NEAR(found.drift, 4e-4, 5e-6) << seed;
    EXPECT_GT(found.uncertainty, 0.9 * latency) << seed;
    EXPECT_LT(found.uncertainty, 2 * latency) << seed;
  }
}

TEST(ClockFit, InventsNoDriftForHostsThatAreTooManyToFitTogether) {
  for (const ClockCorrection& found : CrowdedRing(250, 1, 0, 0, 250).fit()) {
    EXPECT_TRUE(found.keepsOrder);
    EXPECT_NEAR(found.drift, 0, 5e-6);
  }
}

TEST(ClockFit, FindsTheDriftsOfACrowdedRing) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const std::uint32_t hosts = seed < 38 ? 3 + seed % 8 : 100;
    const CrowdedRing ring(hosts, seed, 2e8, seed % 2 == 0 ? 1e-4 : 1e-2);
    const std::vector<ClockCorrection> found = ring.fit();
    // A clock can be off by the ring's round trip at each end.
    const double play = 4 * hosts * CrowdedRing::kLatency / CrowdedRing::kLength;
    for (std::uint32_t host = 0; host < hosts; ++host) {
      EXPECT_TRUE(found[host].keepsOrder) << seed;
      EXPECT_NEAR(found[host].drift, ring.truth[host].drift, play) << seed;
    }
  }
}

}  // namespace
}  // namespace mpitap::trace::fit_test
