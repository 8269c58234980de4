// A growing file of the journal. Once it is relayed, an append only queues its bytes and copies them to the
// spool, where they outlast a kill. Another thread sends them on, and it is that one which waits for the
// file system's server.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "journal/write/append_file.h"

namespace mpitap::journal {

class SpooledFile {
 public:
  struct Relay {
    std::function<std::string()> spooledPath;  // the file's name in the spool; null if there is no spool
    std::function<void()> hurry;               // asks for a send() before its usual time
    SpooledFile* earlier = nullptr;            // its bytes are always sent first
    bool isSegment = false;  // it replaces a file of its name, and the spool keeps all of it
  };

  // Unless `mayStayOpen` says so after a write, the descriptor is given back.
  explicit SpooledFile(std::function<bool()> mayStayOpen = [] { return true; })
      : mayStayOpen_(std::move(mayStayOpen)) {}

  // Only until it is relayed.
  AppendFile& direct() { return file_; }
  // If the file is not there yet, the first send() creates it at `path`.
  void startRelay(Relay relay, std::function<std::string()> path = nullptr);
  // Sends what waits, and removes it from the spool. Later appends are direct.
  std::error_code endRelay();

  // Takes all of the bytes, or none; one thread at a time. It sends them itself if too many wait, or if the
  // spool refuses them.
  std::error_code append(std::span<const std::byte> bytes);
  // Any thread may call these.
  std::error_code send();
  std::error_code verify();  // see AppendFile
  std::error_code close();
  // Nothing more is sent, as another file is to take its name.
  void abandon() { abandoned_ = true; }

 private:
  std::error_code write(std::span<const std::byte> bytes);
  std::error_code sendBatch(std::span<const std::byte> bytes);
  bool keepInSpool(std::span<const std::byte> bytes) const;
  void dropFromSpool() const;

  std::function<bool()> mayStayOpen_;
  Relay relay_;
  std::function<std::string()> path_;
  std::atomic<bool> relayed_ = false;
  std::atomic<bool> abandoned_ = false;

  std::mutex fileMutex_;  // held while the server is waited for
  AppendFile file_;

  std::mutex queueMutex_;  // taken after the other
  std::vector<std::byte> queue_;
  std::size_t end_ = 0;      // the file's size once all is sent
  std::error_code failure_;  // of a send; it lasts
};

}  // namespace mpitap::journal
