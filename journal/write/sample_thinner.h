// Copies a samples file's records with fewer of its old samples. A thread's short samples are summed, and the
// one that completes a sum stands for all of it. So a sample is kept with a chance in proportion to its
// length, at its true time, and the thread keeps all of its time.
#pragma once

#include <cstdint>
#include <random>
#include <unordered_map>

#include "journal/write/sample_encoder.h"

namespace mpitap::journal {

class SampleThinner {
 public:
  // Old samples of fewer than `least` periods are thinned. Those that take their place have at least as many,
  // so thinning again does not blur them. `from` may grow meanwhile.
  SampleThinner(const SampleNames& names, const SampleEncoder& from, SampleEncoder& to, std::uint32_t least);

  // Takes each record as the file of `from` has it.
  void add(SampleRecord record, bool isOld);

 private:
  static constexpr std::uint64_t kSamplesPerUsage = 16;

  // In periods.
  struct Sum {
    std::uint64_t read = 0;
    std::uint64_t owed = 0;  // of samples that were dropped
    std::uint32_t goal = 0;
  };

  void addBatch(const SampleBatch& batch, bool isOld);
  void payShortLived();
  bool isShortLived(std::uint32_t thread) const;
  std::uint32_t takePeriods(Sum& sum, std::uint32_t count, bool mayDrop);

  const SampleNames& names_;
  const SampleEncoder& from_;
  SampleEncoder& to_;
  std::uint32_t least_;
  std::minstd_rand random_;
  std::unordered_map<std::uint32_t, Sum> sums_;  // by thread
  Sample lastShortLived_{};
  Ticks lastShortLivedAt_ = 0;  // of its batch
  std::uint64_t samplesSinceUsage_ = kSamplesPerUsage;
};

}  // namespace mpitap::journal
