// A new file, written through a buffer. Every failure is an exception that gives the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace mpitap::support {

class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path, std::size_t bufferSize = 256 << 10);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);

  // Passes the buffer by. Threads may call it at once.
  void writeAt(std::uint64_t offset, std::string_view bytes) const;

  // Without this, what the buffer holds is lost.
  void close();

 private:
  void flush();
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::vector<char> buffer_;
  int descriptor_;
  std::size_t used_ = 0;
  std::uint64_t flushed_ = 0;
};

}  // namespace mpitap::support
