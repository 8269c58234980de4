#include "journal/write/spooled_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <new>
#include <utility>

#include "journal/format/format.h"
#include "support/in_job/free_room.h"
#include "support/in_job/system.h"

namespace mpitap::journal {
namespace {

constexpr std::size_t kManyWaiting = 1 << 20;
constexpr std::size_t kMostWaiting = 16 << 20;  // this bounds the job's memory while the server hangs

// The program may close a descriptor, and the trace gives room back when the disk is full.
bool mayWorkLater(std::error_code error) {
  return support::isOutOfDescriptors(error) || support::isOutOfRoom(error);
}

}  // namespace

void SpooledFile::startRelay(Relay relay, std::function<std::string()> path) {
  const std::scoped_lock lock(fileMutex_, queueMutex_);
  relay_ = std::move(relay);
  path_ = std::move(path);
  end_ = file_.size();
  relayed_ = true;
}

std::error_code SpooledFile::endRelay() {
  if (!relayed_) return {};
  const std::scoped_lock lock(fileMutex_, queueMutex_);
  if (const auto error = failure_ ? failure_ : sendBatch(queue_))
    return error;  // the spool has the only copy
  queue_ = std::vector<std::byte>();
  relayed_ = false;
  if (relay_.spooledPath) unlink(unsentPath(relay_.spooledPath()).c_str());
  return {};
}

std::error_code SpooledFile::write(std::span<const std::byte> bytes) {
  const auto error = file_.append(bytes);
  return error || mayStayOpen_() ? error : file_.close();
}

// Each byte has the offset there that it will have in the file.
bool SpooledFile::keepInSpool(std::span<const std::byte> bytes) const {
  OwnDescriptor unsent;
  return !relay_.spooledPath || (!unsent.open(unsentPath(relay_.spooledPath()), O_WRONLY | O_CREAT) &&
                                 !writeAt(unsent.number(), bytes, end_));
}

void SpooledFile::dropFromSpool() const {
  OwnDescriptor unsent;
  if (relay_.spooledPath && !relay_.isSegment && !unsent.open(unsentPath(relay_.spooledPath()), O_WRONLY))
    fallocate(unsent.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              static_cast<off_t>(file_.size()));
}

std::error_code SpooledFile::append(std::span<const std::byte> bytes) {
  std::unique_lock queueLock(queueMutex_);
  if (!relayed_) {
    queueLock.unlock();
    const std::lock_guard lock(fileMutex_);
    return write(bytes);
  }
  if (failure_) return failure_;
  try {
    queue_.insert(queue_.end(), bytes.begin(), bytes.end());
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
  const bool kept = keepInSpool(bytes);
  end_ += bytes.size();
  const std::size_t waiting = queue_.size();
  queueLock.unlock();
  if (waiting >= kManyWaiting) relay_.hurry();
  if (kept && waiting < kMostWaiting) return {};
  const auto error = send();
  if (!mayWorkLater(error)) return error;
  queueLock.lock();
  if (waiting >= kMostWaiting) failure_ = error;
  return failure_;
}

std::error_code SpooledFile::sendBatch(std::span<const std::byte> bytes) {
  if (relay_.earlier != nullptr) relay_.earlier->send();  // its owner hears of a failure
  if (abandoned_) return {};
  if (file_.created()) return bytes.empty() ? std::error_code{} : write(bytes);
  if (relay_.isSegment) unlink(path_().c_str());
  const auto error = file_.create(path_);
  return error ? error : write(bytes);
}

std::error_code SpooledFile::send() {
  if (!relayed_) return {};
  const std::lock_guard lock(fileMutex_);
  std::unique_lock queueLock(queueMutex_);
  if (failure_) return failure_;
  std::vector<std::byte> batch = std::exchange(queue_, {});
  queueLock.unlock();
  const auto error = sendBatch(batch);
  if (!error) {
    if (batch.empty()) return {};
    file_.startWriteback();
    dropFromSpool();
    return {};
  }
  queueLock.lock();
  failure_ = error;  // also if there is no memory to put the batch back
  if (mayWorkLater(error)) {
    queue_.insert(queue_.begin(), batch.begin(), batch.end());
    failure_ = {};
  }
  return error;
}

std::error_code SpooledFile::verify() {
  const std::lock_guard lock(fileMutex_);
  return file_.verify();
}

std::error_code SpooledFile::close() {
  const std::lock_guard lock(fileMutex_);
  return file_.close();
}

}  // namespace mpitap::journal
