#include "journal/read/read_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include "journal/format/format.h"
#include "support/in_job/descriptors.h"

namespace mpitap::journal {

namespace {

// A file that is not there is a fact about the trace. Any other failure says nothing of the trace.
void throwUnlessAbsent(int error, const std::string& path) {
  if (error != ENOENT && error != ENOTDIR)
    throw std::system_error(error, std::generic_category(), "cannot read " + path);
}

int openToRead(const std::string& path) {
  return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // a FIFO would block
}

std::size_t readFrom(int file, const std::string& path, std::uint64_t offset, std::span<std::uint8_t> into) {
  std::size_t done = 0;
  while (done < into.size()) {
    const ssize_t got = pread(file, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (got > 0) {
      done += static_cast<std::size_t>(got);
    } else if (got == 0 || errno != EINTR) {
      if (got != 0) throwUnlessAbsent(errno, path);
      break;
    }
  }
  return done;
}

}  // namespace

std::optional<std::uint64_t> fileSize(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throwUnlessAbsent(errno, path);
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::size_t readAt(const std::string& path, std::uint64_t offset, std::span<std::uint8_t> into) {
  int file = openToRead(path);
  if (file < 0) {
    throwUnlessAbsent(errno, path);
    return 0;
  }
  const auto close = [](const int* descriptor) { ::close(*descriptor); };
  const std::unique_ptr<int, decltype(close)> closer(&file, close);
  return readFrom(file, path, offset, into);
}

class InputFile::Descriptor {
 public:
  explicit Descriptor(const std::string& path) {
    static const std::size_t kMost = support::raiseDescriptorLimit() / 2;
    if (++wanted <= kMost) number_ = openToRead(path);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
    --wanted;
  }

  int number() const { return number_; }

 private:
  static inline std::atomic<std::size_t> wanted = 0;
  int number_ = -1;
};

void InputFile::continueIn(const std::string& spool) {
  if (spool.empty()) return;
  for (const std::string& place : {path_, spool + path_.substr(path_.rfind('/'))}) {
    if (fileSize(unsentPath(place))) unsent_ = unsentPath(place);
  }
}

InputFile InputFile::keptOpen() const {
  InputFile kept = *this;
  if (descriptor_) return kept;
  if (auto descriptor = std::make_shared<const Descriptor>(path_); descriptor->number() >= 0)
    kept.descriptor_ = std::move(descriptor);
  return kept;
}

// Bytes leave the spool only after they have reached the file, so the spool is looked at first.
std::optional<std::uint64_t> InputFile::size() const {
  if (struct stat status{}; descriptor_ && unsent_.empty() && fstat(descriptor_->number(), &status) == 0)
    return status.st_size;
  const std::optional<std::uint64_t> unsent = unsent_.empty() ? std::nullopt : fileSize(unsent_);
  return std::max(unsent, fileSize(path_));
}

std::size_t InputFile::readAt(std::uint64_t offset, std::span<std::uint8_t> into) const {
  const std::size_t unsent = unsent_.empty() ? 0 : journal::readAt(unsent_, offset, into);
  return std::max(unsent, descriptor_ ? readFrom(descriptor_->number(), path_, offset, into)
                                      : journal::readAt(path_, offset, into));
}

std::uint64_t InputFile::findMagic(std::uint32_t magic, std::uint64_t from, std::uint64_t end) const {
  constexpr std::size_t kLargestStep = 1 << 20;
  std::vector<std::uint8_t> bytes;
  for (std::size_t step = 4096; from + sizeof magic <= end; step = std::min(step * 2, kLargestStep)) {
    bytes.resize(std::min<std::uint64_t>(step, end - from));
    const std::size_t got = readAt(from, bytes);
    if (got < sizeof magic) break;
    if (const void* const found = memmem(bytes.data(), got, &magic, sizeof magic))
      return from + static_cast<std::uint64_t>(static_cast<const std::uint8_t*>(found) - bytes.data());
    from += got - (sizeof magic - 1);
  }
  return end;
}

}  // namespace mpitap::journal
