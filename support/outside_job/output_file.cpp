#include "support/outside_job/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace mpitap::support {

OutputFile::OutputFile(std::filesystem::path path, std::size_t bufferSize)
    : path_(std::move(path)),
      buffer_(std::max<std::size_t>(bufferSize, 1)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail();
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (used_ == buffer_.size()) flush();
    const std::size_t copied = bytes.copy(buffer_.data() + used_, buffer_.size() - used_);
    used_ += copied;
    bytes.remove_prefix(copied);
  }
}

void OutputFile::close() {
  flush();
  if (::close(std::exchange(descriptor_, -1)) != 0) fail();
}

void OutputFile::flush() {
  writeAt(flushed_, {buffer_.data(), used_});
  flushed_ += std::exchange(used_, 0);
}

void OutputFile::writeAt(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail();
    offset += static_cast<std::uint64_t>(written);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void OutputFile::fail() const {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + path_.filename().string());
}

}  // namespace mpitap::support
