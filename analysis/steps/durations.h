// The count, least, median and most of many durations, in little memory.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/span.h"

namespace mpitap::analysis {

struct Spread {
  std::uint64_t count = 0;
  Time least = 0;
  Time median = 0;  // to within 1 part in 64
  Time most = 0;
};

class Durations {
 public:
  void add(Time time);
  Spread spread() const;

 private:
  struct Bucket {
    std::uint64_t count = 0;
    Time sum = 0;
  };

  Spread spread_;
  std::vector<std::vector<Bucket>> buckets_;  // by the number of bits dropped, and then by the leading ones
};

}  // namespace mpitap::analysis
