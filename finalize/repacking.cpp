#include "finalize/repacking.h"

#include "journal/format/format.h"
#include "journal/read/read_file.h"
#include "journal/write/packed_copy.h"
#include "support/in_job/system.h"

namespace mpitap::finalize {

// A network's file system is spared the traffic.
Repacking::Repacking(const std::string& traceFolder, int rank) {
  const std::string folder = journal::journalFolder(traceFolder);
  if (!support::isLocal(folder)) return;
  try {
    thread_ = std::thread([this, folder, rank] { writeCopies(folder, rank); });
  } catch (const std::system_error&) {  // no thread is to be had
  }
}

void Repacking::writeCopies(const std::string& folder, int rank) noexcept {
  constexpr std::uint64_t kLeastWorthIt = 2 << 20;
  try {
    for (std::uint32_t thread = 0;; ++thread) {
      const std::string events = journal::eventsPath(folder, rank, thread);
      const auto size = journal::fileSize(events);
      if (!size) return;
      const bool unclosed = journal::fileSize(journal::tailPath(folder, rank, thread)) ||
                            journal::fileSize(journal::tailCopyPath(folder, rank, thread));
      if (*size < kLeastWorthIt || unclosed) continue;
      std::list<support::Staging> copy;
      if (journal::writePackedCopy(events, copy.emplace_back(events).draft()))
        copies_.splice(copies_.end(), copy);
    }
  } catch (const std::exception&) {  // the files stay as they are
  }
}

void Repacking::await() {
  if (thread_.joinable()) thread_.join();
}

void Repacking::publish() {
  await();
  try {
    for (const support::Staging& copy : copies_) copy.publish();
  } catch (const std::exception&) {  // likewise
  }
  copies_.clear();
}

}  // namespace mpitap::finalize
