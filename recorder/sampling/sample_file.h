// Keeps a rank's samples file near its limit of size, however long the run. A full file is replaced by a
// thinned copy, in one rename, so a kill at any moment leaves a whole one. Only the sampling thread uses it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <system_error>

#include "collectors/sampling/private_file.h"
#include "journal/write/sample_encoder.h"

namespace mpitap::recorder {

class SampleFile {
 public:
  struct Plan {
    std::string path;
    journal::SamplesStart start;
    // The file may pass it by a sixteenth while the copy is made, and the copy takes up to half.
    std::uint64_t limit;
    bool onNetwork;
  };

  // It removes from the names those threads that have ended, once the file has nothing of them.
  SampleFile(journal::SampleNames& names, Plan plan);
  SampleFile(const SampleFile&) = delete;
  SampleFile& operator=(const SampleFile&) = delete;
  ~SampleFile();

  journal::SampleEncoder& records() { return *records_; }
  void write();
  // Belongs right after write(). It does a piece of the copy at a time, so that sampling goes on meanwhile.
  void thinIfFull();

  // As the kernel spells it.
  std::string folder() const;
  // After a failure, nothing more is written.
  std::error_code failure() const { return failure_; }

 private:
  struct Copy;

  std::string copysName() const { return name_ + ".thinning"; }
  std::error_code beginCopy(std::uint64_t newest);
  std::error_code copyFrame();
  std::error_code copyPiece();
  std::error_code takeCopy();
  void dropCopy();

  journal::SampleNames& names_;
  Plan plan_;
  std::string name_;
  collectors::PrivateFile folder_;  // the program may rename it
  collectors::PrivateFile file_;
  std::error_code failure_;
  std::unique_ptr<journal::SampleEncoder> records_;
  std::uint64_t fullAt_;
  std::uint32_t leastPeriods_ = 2;  // of an old sample; it only grows
  std::unique_ptr<Copy> copy_;
};

}  // namespace mpitap::recorder
