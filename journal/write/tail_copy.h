// The copy, in the journal's folder, of a tail that lies elsewhere. The file has pairs of slots, which are
// overwritten in turn. So no file is made, and a kill during one write leaves the copy before it whole.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "journal/format/format.h"
#include "journal/write/own_descriptor.h"

namespace mpitap::journal {

// The parts of a tail that are in use.
struct TailParts {
  std::span<const std::byte> blocks;  // with the TailHeader
  std::span<const std::byte> live;
  std::span<const std::byte> totals;
};

class TailCopyWriter {
 public:
  // Takes them into memory.
  static std::vector<std::byte> pack(const TailParts& parts);
  // Once it has marked them as standing still, it writes nothing while they are as before. So a stuck job
  // leaves the network alone.
  std::error_code write(std::vector<std::byte> packed, bool isLast, const std::function<std::string()>& path);
  std::error_code close() { return file_.close(); }
  bool exists() const { return exists_; }

 private:
  OwnDescriptor file_;
  bool exists_ = false;
  std::uint64_t serial_ = 0;
  std::uint64_t lastHash_ = 0;
  CopyState state_ = CopyState::Moving;
  std::chrono::steady_clock::time_point changedAt_;
};

// The newest whole copy.
struct TailCopy {
  static std::optional<TailCopy> read(const std::string& path);

  TailParts parts() const;
  CopyState state() const;

  std::vector<std::byte> packed;
  std::uint64_t offset;  // of the parts in the file
};

}  // namespace mpitap::journal
