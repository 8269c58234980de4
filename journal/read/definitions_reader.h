// Reads a definitions file or a samples file, and steps over its damaged frames.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "journal/format/definitions.h"
#include "journal/format/samples.h"
#include "journal/read/read_file.h"

namespace mpitap::journal {

template <class Record>
class FrameReader {
 public:
  explicit FrameReader(std::string path);

  void continueIn(const std::string& spool) { file_.continueIn(spool); }

  // Leaves out what was or will be appended after that.
  void endAt(std::uint64_t size) { size_ = std::min(size_, mostSize_ = size); }

  // The file's format. A damaged header counts as one of the current version.
  std::uint32_t version() const { return version_; }
  // The same, if it is too new to read.
  std::optional<std::uint32_t> newerVersion() const {
    return version_ > kFormatVersion ? std::optional(version_) : std::nullopt;
  }

  // Nothing at the file's end. If the file has grown since, the next call goes on.
  std::optional<Record> next();

  std::uint64_t size() const { return size_; }
  bool damaged() const { return damaged_ || offset_ < size_; }  // once next() has reached the end
  // Whole frames so far of kinds that only a later mpitap knows.
  std::uint64_t unknown() const { return unknown_; }

 private:
  std::span<const std::uint8_t> view(std::uint64_t offset, std::size_t size);
  bool takeFrame(std::uint64_t offset, std::optional<Record>& definition);
  bool takeNextFrame(std::optional<Record>& definition);

  InputFile file_;
  std::uint64_t size_;
  std::uint64_t mostSize_ = UINT64_MAX;
  std::uint64_t offset_;
  std::uint64_t wasted_ = 0;  // bytes of frames that turned out to be damaged
  std::uint64_t unknown_ = 0;
  std::vector<std::uint8_t> window_;
  std::uint64_t windowStart_ = 0;
  std::uint64_t windowEnd_ = 0;
  std::uint32_t version_ = kFormatVersion;
  bool damaged_ = false;
};

using DefinitionsReader = FrameReader<Definition>;
using SamplesReader = FrameReader<SampleRecord>;

}  // namespace mpitap::journal
