// Shrinks a rank's own events files at the job's end, beside the other work. It is no error if that fails.
#pragma once

#include <list>
#include <string>
#include <thread>

#include "support/outside_job/staging.h"

namespace mpitap::finalize {

class Repacking {
 public:
  // Begins to write the copies.
  Repacking(const std::string& traceFolder, int rank);
  Repacking(const Repacking&) = delete;
  Repacking& operator=(const Repacking&) = delete;
  ~Repacking() { await(); }

  void await();
  // Only once nothing reads the journal any more.
  void publish();

 private:
  void writeCopies(const std::string& folder, int rank) noexcept;

  std::list<support::Staging> copies_;
  std::thread thread_;
};

}  // namespace mpitap::finalize
