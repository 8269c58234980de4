// Recognises a call path that libunwind has walked before, from the few stack words that decided it.
// Each word says where the next lies, so this reads nothing that a real unwinding would not.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "support/in_job/hashing.h"

namespace mpitap::collectors {

// A return address, or the saved base of a frame whose size may vary.
struct StackWord {
  const std::uintptr_t* address;
  bool isFrameBase;
};

class KnownPaths {
 public:
  // `anchor` lies at a fixed distance from the first word, for a given key.
  std::optional<std::uint32_t> find(std::uint64_t key, const void* anchor) const {
    for (const Step* step = stepFor(key); step != nullptr && step->key == key; step = stepFor(key)) {
      if (step->kind == Step::End) return step->value;
      key = follow(key, *step, anchor);
    }
    return std::nullopt;
  }

  // Learning is slow, so there is an end to it.
  bool canLearn() const { return cacheFills_ < kMaxCacheFills && used_ < kMaxSteps; }
  void learn(std::uint64_t key, const void* anchor, std::optional<std::span<const StackWord>> words,
             std::uint32_t site);

 private:
  static constexpr std::size_t kMaxCacheFills = 20'000;
  static constexpr std::size_t kMaxSteps = 30'000;

  struct Step {
    enum Kind : std::uint32_t { ReturnAddress, FrameBase, End };
    std::uint64_t key;    // of all that led here; 0 if the slot is free
    std::uint32_t value;  // the next word's distance from the anchor; at the end, the site
    Kind kind;
  };

  static std::uint64_t follow(std::uint64_t key, const Step& step, const void* anchor) {
    const std::uintptr_t word =
        *reinterpret_cast<const std::uintptr_t*>(static_cast<const char*>(anchor) + step.value);
    const std::uintptr_t origin = step.kind == Step::FrameBase ? reinterpret_cast<std::uintptr_t>(anchor) : 0;
    return std::rotl(((key + step.value) ^ (word - origin)) * support::kGoldenRatio, 32);
  }

  const Step* stepFor(std::uint64_t key) const { return steps_.empty() ? nullptr : &steps_[indexOf(key)]; }
  std::size_t indexOf(std::uint64_t key) const {
    std::size_t index = key & (steps_.size() - 1);
    while (steps_[index].key != key && steps_[index].key != 0) index = (index + 1) & (steps_.size() - 1);
    return index;
  }
  void put(const Step& step);

  std::vector<Step> steps_;
  std::size_t used_ = 0;
  std::size_t cacheFills_ = 0;
};

}  // namespace mpitap::collectors
