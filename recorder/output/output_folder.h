// The folder that this job's trace goes in: how it is found, where it is now, and what to say of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>

#include "journal/write/append_file.h"
#include "recorder/settings.h"

namespace mpitap::recorder {

class OutputFolder {
 public:
  // Takes the first of OUTPUT, OUTPUT.1 and so on that is free or this job's, and creates the rank's
  // definitions file there. All ranks of a job arrive at the same folder.
  std::error_code claim(const Settings& settings, int rank, int size, journal::AppendFile& definitions);
  // For a rank whose launcher told it another number than MPI has. It gives up its definitions file, and
  // takes that of its true number.
  std::error_code claimAgain(const Settings& settings, int rank, int size, journal::AppendFile& definitions);

  // Any thread may ask these. They follow the folder if it is renamed, and never name another job's.
  std::string path() const;
  std::string journal() const;

  // See support::freeRoom.
  std::optional<std::uint64_t> freeRoom() const;

  int rank() const { return rank_; }
  int size() const { return size_; }
  const std::string& key() const { return key_; }
  // Tells this process's files from any other's.
  std::uint64_t token() const { return token_; }

  // What to tell the user when the claim has failed, and when a later write has.
  std::string complaintAboutClaim(std::error_code error) const;
  std::string complaintAboutWriting(std::error_code error) const;
  // For a trace that has given room back. There is no error if the disk was not quite full yet.
  std::string complaintAboutRoom(std::error_code error) const;
  // These are empty if there is nothing to say.
  std::string remarkAboutKey() const;
  std::string remarkAboutRenaming() const;

 private:
  std::error_code createDefinitions(journal::AppendFile& definitions) const;
  void follow(const std::string& folder);
  std::string lastKnownPath() const;

  std::atomic<int> rank_ = 0;
  int size_ = 0;
  std::string key_;
  std::uint64_t token_ = 0;

  mutable std::mutex mutex_;  // no file is touched under it
  std::string claimed_;
  mutable std::string known_;
  journal::OwnDescriptor journal_;
};

}  // namespace mpitap::recorder
