// Numbers the compute regions in the order in which they are met.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/call_sites.h"

namespace mpitap::analysis {

using RegionKey = std::pair<CallSiteId, CallSiteId>;  // from and to

class RegionIndex {
 public:
  RegionIndex() { find({kNoSite, kNoSite}); }  // what the cache holds at first

  // Calls `mayBeNew` after each region that is new, and after a few others.
  [[gnu::always_inline]] std::uint32_t of(CallSiteId from, CallSiteId to, const auto& mayBeNew) {
    Cached& cached = cache_[(from * 37 + to) % cache_.size()];
    if (cached.from != from || cached.to != to) [[unlikely]] {
      cached = {from, to, find({from, to})};
      mayBeNew();
    }
    return cached.index;
  }
  [[gnu::always_inline]] std::uint32_t of(CallSiteId from, CallSiteId to) {
    return of(from, to, [] {});
  }

  const std::vector<RegionKey>& keys() const { return keys_; }

 private:
  struct Cached {
    CallSiteId from = kNoSite;
    CallSiteId to = kNoSite;
    std::uint32_t index = 0;
  };

  [[gnu::noinline]] std::uint32_t find(RegionKey key) {
    const auto [entry, isNew] = indices_.try_emplace(key, keys_.size());
    if (isNew) keys_.push_back(key);
    return entry->second;
  }

  std::array<Cached, 1024> cache_{};
  absl::flat_hash_map<RegionKey, std::uint32_t> indices_;
  std::vector<RegionKey> keys_;
};

}  // namespace mpitap::analysis
