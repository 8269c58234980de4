#include "analysis/retime/scenario.h"

#include <algorithm>
#include <functional>

namespace mpitap::analysis {
namespace {

template <class Factor>
void multiplyFactors(std::vector<Factor>& factors, const std::vector<Factor>& others) {
  factors.resize(std::max(factors.size(), others.size()), 1);
  std::ranges::transform(others, factors, factors.begin(), std::multiplies());
}

}  // namespace

// There a send needs its receive only if it blocked in the real run.
Scenario Scenario::idealNetwork() { return Scenario{.calls = 0}.drop(DependencyKind::Rendezvous); }

Scenario& Scenario::operator+=(const Scenario& other) {
  removedUses |= other.removedUses;
  multiplyFactors(classes, other.classes);
  evenThreads |= other.evenThreads;
  enoughCores |= other.enoughCores;
  shareWork |= other.shareWork;
  keepNoise |= other.keepNoise;
  removeExcess |= other.removeExcess;
  calls *= other.calls;
  multiplyFactors(sites, other.sites);
  dropped |= other.dropped;
  return *this;
}

Scenario& Scenario::drop(DependencyKind kind) {
  dropped.set(static_cast<std::size_t>(kind));
  return *this;
}

}  // namespace mpitap::analysis
