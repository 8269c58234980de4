// Gives the threads' stores their files, and chooses where each tail lies. On a network file system a mapping
// can fault and a write can wait, so there the ranks write to the spool, a folder on the host's own disk.
// Where no file can be mapped the tails stay in memory. The keeper copies it all to the journal's folder once
// a second, and when the process is about to die.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <system_error>
#include <vector>

#include "journal/write/block_store.h"
#include "recorder/output/keeper.h"
#include "recorder/output/output_folder.h"
#include "recorder/output/spool_folder.h"

namespace mpitap::recorder {

// Its methods belong inside slowPath().
class Spool {
 public:
  // What it tells and asks whoever keeps the trace.
  struct Owner {
    std::function<void(const std::string& topic, const std::string& text)> remark;
    std::function<void(std::error_code)> cannotWrite;
    std::function<bool()> hasGivenRoomBack;
  };

  Spool(Keeper& keeper, Owner owner) : keeper_(keeper), owner_(std::move(owner)) {}

  // Makes a spool if one is `wanted` or the trace's folder needs it, and says so if it cannot.
  void open(const std::string& wanted, const OutputFolder& output, journal::SpooledFile& definitions);
  // Call it once the rank's number is final. From then on, definitions go the way of the events.
  void relayDefinitions();
  // Empty if there is none.
  const std::string& path() const { return folder_.path(); }
  bool folderIsLocal() const { return folderIsLocal_; }
  // Whether a kill would leave the journal's folder behind. A signal handler may ask.
  bool copies() const { return copying_; }

  // Gives a thread's store its files.
  std::error_code attach(journal::BlockStore& store, std::uint32_t thread);
  // Closes an attached store, which may then be destroyed.
  std::error_code close(journal::BlockStore& store);

  // Gives all threads' files the names of another rank, in the journal's present folder.
  std::error_code renameFiles(int rank);

  // Brings the journal's folder up to date. Returns whether it has everything.
  bool copyToFolder(bool isLast = false);
  // The keeper's chore. Returns the time until the next copy.
  std::chrono::nanoseconds copyIfDue();
  // Removes the spool under a process that is about to die.
  void abandon() { folder_.remove(); }
  // Makes the last copy, has all later writes go straight to the journal's folder, and removes the spool.
  void remove();

 private:
  journal::BlockStore::Place placeOf(std::uint32_t thread, journal::BlockStore::Home home) const;
  bool relays() const { return !path().empty() || !folderIsLocal_; }
  std::error_code mapTail(journal::BlockStore& store);
  void complainOfSpool(const std::string& parent, std::error_code error) const;
  void startCopying();
  void hurry();
  std::vector<journal::BlockStore*> stores();

  Keeper& keeper_;
  Owner owner_;
  const OutputFolder* output_ = nullptr;
  journal::SpooledFile* definitions_ = nullptr;
  bool relaysDefinitions_ = false;
  bool folderIsLocal_ = false;
  bool keepsFailedStore_ = false;  // the spool has the only copy of its newest events
  SpoolFolder folder_;
  std::atomic<bool> copying_ = false;
  std::atomic<bool> hurried_ = false;
  std::chrono::steady_clock::time_point nextCopy_;

  std::shared_mutex namesMutex_;  // held alone while the files are renamed
  std::atomic<int> rank_ = 0;
  std::string namedIn_;  // the folder in which they got their names

  std::mutex copyMutex_;  // held while writing to the network; no MPI call but the last needs it
  std::mutex storesMutex_;
  std::vector<journal::BlockStore*> stores_;
  std::uint32_t threads_ = 0;
};

}  // namespace mpitap::recorder
