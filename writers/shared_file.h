// The frame of the formats that are one file, to which all threads add a piece for each slice.
#pragma once

#include <filesystem>
#include <string_view>

#include "support/outside_job/mail.h"
#include "support/outside_job/output_file.h"
#include "support/outside_job/staging.h"

namespace mpitap::writers {

// A slice's output is many times its tables, and should stay in the caches until it is written.
inline std::size_t sliceCallsForOutput(std::size_t ranks) {
  return std::max<std::size_t>(16 << 10, 32 * ranks);
}

class SharedFile {
 public:
  // What is written must have `signature` near its start.
  SharedFile(const std::filesystem::path& path, std::string_view signature)
      : staging_((support::requireOursOrAbsent(path, signature), path)), file_(staging_.draft(), 0) {}

  // One thread's way to the file's end.
  class Appender {
   public:
    Appender(const SharedFile& file, support::WorkerGroup& workers)
        : file_(file.file_), workers_(workers), sizes_(workers) {}

    // All workers call it, and their pieces lie in their order.
    void append(std::span<const std::byte> piece) {
      sizes_.toAll(piece.size());
      sizes_.exchange();
      std::uint64_t offset = 0;
      for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
        if (worker == workers_.index()) offset = end_;
        end_ += sizes_.from(worker).front();
      }
      file_.writeAt(offset, {reinterpret_cast<const char*>(piece.data()), piece.size()});
    }

   private:
    const support::OutputFile& file_;
    support::WorkerGroup& workers_;
    support::Mailbox<std::uint64_t> sizes_;
    std::uint64_t end_ = 0;
  };

  void publish() {
    file_.close();
    staging_.publish();
  }

 private:
  support::Staging staging_;
  support::OutputFile file_;
};

}  // namespace mpitap::writers
