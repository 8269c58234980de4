// Call sites: which MPI function was called, from where.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "collectors/stacks/known_paths.h"
#include "journal/format/events.h"
#include "recorder/sites/modules.h"
#include "recorder/sites/script_paths.h"
#include "support/in_job/hashing.h"

namespace mpitap::recorder {

using FunctionId = std::uint16_t;
using journal::SiteId;

struct Function {
  const char* name = "";
  bool local = true;  // it has no handler, as it does not communicate
  bool excluded = false;
};

// By FunctionId. The back end fills it in before the first call.
std::vector<Function>& functions();

// Where a wrapper was called from. It is passed by reference, so that no tail call ends the wrapper's frame.
struct Caller {
  const void* address;
  const void* frame;  // the wrapper's, which holds the caller's frame pointer
};

// Only in the wrapper itself.
#define MPITAP_CALLER \
  ::mpitap::recorder::Caller { __builtin_return_address(0), __builtin_frame_address(0) }

// Addresses have 47 bits.
inline std::uint64_t siteKey(FunctionId function, const void* caller) {
  return reinterpret_cast<std::uint64_t>(caller) ^ (std::uint64_t{function} << 48);
}

// One thread's view of the process's sites.
class Sites {
 public:
  static constexpr SiteId kNone = ~SiteId{0};

  // Knows only sites that this thread has called from, and that are not excluded.
  [[gnu::always_inline]] SiteId findKnown(FunctionId function, Caller caller) {
    const std::uint64_t key = siteKey(function, caller.address);
    const SiteId site = findCached(key);
    if (site < kInScript) [[likely]]
      return site;
    if (site == kByStack) return findByStack(key, caller.frame);
    return site == kInScript ? findKnownInScript(function) : kNone;
  }

  // If not, findKnown() may give the site of a library that is gone. Forgetting frees memory.
  bool isUpToDate() const { return generation_ == codeGeneration(); }
  void forgetIfOutOfDate();

  // kNone if a language binding or another tool's layer made the call for its own purposes.
  SiteId find(FunctionId function, const Caller& caller, Origin origin);

 private:
  // In the cache, for a return address that does not tell the site.
  static constexpr SiteId kByStack = kNone - 1;
  static constexpr SiteId kInScript = kNone - 2;

  static constexpr int kQuickBits = 11;
  struct Quick {
    std::uint64_t key;
    SiteId site;
  };

  [[gnu::always_inline]] SiteId findCached(std::uint64_t key) const {
    const std::size_t slot = support::slotOf(key, kQuickBits);
    if (quick_[slot].key == key) [[likely]]
      return quick_[slot].site;
    return quick_[slot ^ 1].key == key ? quick_[slot ^ 1].site : kNone;
  }
  void cache(std::uint64_t key, SiteId site);
  SiteId findByStack(std::uint64_t key, const void* frame) const;
  SiteId findKnownInScript(FunctionId function);
  SiteId findPath(FunctionId function, std::span<void* const> path);
  SiteId findInScript(FunctionId function, void* caller);
  SiteId unwind(FunctionId function, const Caller& caller);

  collectors::KnownPaths known_;
  std::array<Quick, 1 << kQuickBits> quick_{};
  std::unordered_map<std::uint64_t, SiteId> byPath_;
  ScriptPaths scripts_;
  std::uint32_t generation_ = codeGeneration();
};

}  // namespace mpitap::recorder
