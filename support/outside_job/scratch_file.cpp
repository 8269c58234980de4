#include "support/outside_job/scratch_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "support/in_job/text.h"

namespace mpitap::support {

ScratchFile::ScratchFile(const char* purpose, std::size_t inMemory)
    : purpose_(purpose),
      inMemory_(inMemory),
      memory_(std::make_unique_for_overwrite<std::uint8_t[]>(inMemory)) {}

ScratchFile::~ScratchFile() {
  if (file_ >= 0) close(file_);
}

std::uint64_t ScratchFile::add(std::span<const std::uint8_t> bytes) {
  const std::uint64_t offset = size_.fetch_add(bytes.size());
  if (offset + bytes.size() <= inMemory_) {
    std::ranges::copy(bytes, memory_.get() + offset);
    return offset;
  }
  if (const std::scoped_lock lock(opening_); file_ < 0) {
    std::string path = temporaryFolder() + "/mpitap-XXXXXX";
    file_ = mkstemp(path.data());
    if (file_ < 0) fail(errno);
    unlink(path.c_str());
  }
  const ssize_t written = pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (written != std::ssize(bytes)) fail(written < 0 ? errno : ENOSPC);
  return offset;
}

void ScratchFile::read(std::uint64_t offset, std::span<std::uint8_t> bytes) const {
  if (offset + bytes.size() <= inMemory_) {
    std::copy_n(memory_.get() + offset, bytes.size(), bytes.begin());
    return;
  }
  const ssize_t got = pread(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (got != std::ssize(bytes)) fail(got < 0 ? errno : EIO);
}

void ScratchFile::fail(int error) const {
  throw std::system_error(error, std::generic_category(),
                          std::string(purpose_) +
                              " needs a temporary file; set TMPDIR to a folder with room for one. In " +
                              temporaryFolder());
}

}  // namespace mpitap::support
