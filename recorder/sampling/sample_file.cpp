#include "recorder/sampling/sample_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "journal/format/format.h"
#include "journal/read/frame_fields.h"
#include "journal/write/append_file.h"
#include "journal/write/sample_thinner.h"
#include "support/in_job/system.h"

namespace mpitap::recorder {
namespace {

constexpr std::uint64_t kPieceOfCopy = 2 << 20;  // takes less time than a thread's snapshots can wait
constexpr std::size_t kReadAtOnce = 64 << 10;
constexpr std::uint32_t kCoarsestPeriods = 1 << 28;
constexpr int kNewFile = O_RDWR | O_CREAT | O_EXCL;

}  // namespace

struct SampleFile::Copy {
  Copy(const SampleFile& of, std::uint64_t newestBytes)
      : records(std::make_unique<journal::SampleEncoder>(of.names_, of.plan_.start)),
        thinner(of.names_, *of.records_, *records, of.leastPeriods_),
        newest(newestBytes),
        endOfOld(of.records_->size() - newestBytes) {}

  // So many bytes of the original from `offset` on, or null if it is too short. A varint may be read at their
  // end.
  const std::uint8_t* peek(const collectors::PrivateFile& original, std::size_t size) {
    if (offset + size > windowEnd) {
      window.resize(std::max(size, kReadAtOnce) + journal::kMaxVarint);
      windowStart = offset;
      windowEnd = offset + original.readAt(offset, {window.data(), window.size() - journal::kMaxVarint});
    }
    return offset + size <= windowEnd ? &window[offset - windowStart] : nullptr;
  }

  collectors::PrivateFile file;
  std::unique_ptr<journal::SampleEncoder> records;
  journal::SampleThinner thinner;
  std::uint64_t newest;  // bytes of the original that are not thinned
  std::uint64_t endOfOld;
  std::uint64_t offset = sizeof(journal::FileHeader);
  std::vector<std::uint8_t> window;
  std::uint64_t windowStart = 0;
  std::uint64_t windowEnd = 0;
};

SampleFile::SampleFile(journal::SampleNames& names, Plan plan)
    : names_(names),
      plan_(std::move(plan)),
      name_(plan_.path.substr(plan_.path.rfind('/') + 1)),
      folder_(plan_.path.substr(0, plan_.path.rfind('/')), O_PATH | O_DIRECTORY),
      file_(folder_ ? folder_.open(name_, kNewFile) : collectors::PrivateFile()),
      failure_(file_ ? std::error_code() : support::lastError()),
      records_(std::make_unique<journal::SampleEncoder>(names, plan_.start)),
      fullAt_(plan_.limit) {}

SampleFile::~SampleFile() { dropCopy(); }

std::string SampleFile::folder() const {
  return collectors::targetOfLink("/proc/thread-self/fd/" + std::to_string(folder_.descriptor()));
}

void SampleFile::write() {
  const std::string bytes = records_->take();
  if (!failure_) failure_ = file_.append(bytes);
}

void SampleFile::dropCopy() {
  if (std::exchange(copy_, nullptr) != nullptr) folder_.remove(copysName());
}

std::error_code SampleFile::beginCopy(std::uint64_t newest) {
  dropCopy();
  auto copy = std::make_unique<Copy>(*this, newest);
  copy->file = folder_.open(copysName(), kNewFile);
  if (!copy->file) return support::lastError();
  copy_ = std::move(copy);
  return {};
}

std::error_code SampleFile::copyFrame() {
  const auto spoilt = std::make_error_code(std::errc::io_error);
  journal::FrameHeader header{};
  const std::uint8_t* frame = copy_->peek(file_, sizeof header);
  if (frame != nullptr) std::memcpy(&header, frame, sizeof header);
  const std::size_t size = sizeof header + header.size;
  if (frame == nullptr || copy_->offset + size > records_->size()) return spoilt;
  if ((frame = copy_->peek(file_, size)) == nullptr) return spoilt;
  const std::span payload(frame + sizeof header, header.size);
  if (!journal::isWhole(header, payload)) return spoilt;
  journal::FrameFields fields(payload);
  auto record = journal::decodeFrame<journal::SampleRecord>(fields.number(), fields);
  if (!record) return spoilt;
  copy_->offset += size;
  copy_->thinner.add(std::move(*record), copy_->offset <= copy_->endOfOld);
  return {};
}

// Nothing tells beforehand how many names the samples need, so a copy that grows too large is begun again.
std::error_code SampleFile::copyPiece() {
  for (std::uint64_t end = copy_->offset + kPieceOfCopy; copy_->offset < std::min(end, records_->size());) {
    if (const auto error = copyFrame()) return error;
    const std::uint64_t size = copy_->records->size();
    if (copy_->offset <= copy_->endOfOld) {
      if (size <= plan_.limit / 4 || leastPeriods_ == kCoarsestPeriods) continue;
      leastPeriods_ *= 2;
      return beginCopy(copy_->newest);
    }
    if (size > plan_.limit / 2 && copy_->newest > 0) return beginCopy(copy_->newest / 2);
  }
  if (const auto error = copy_->file.append(copy_->records->take())) return error;
  // Otherwise the server could have the new name before the bytes.
  if (const auto error = plan_.onNetwork ? copy_->file.sync() : std::error_code{}) return error;
  return copy_->offset == records_->size() ? takeCopy() : std::error_code{};
}

std::error_code SampleFile::takeCopy() {
  // A file that was deleted or cut to give room back must stay so.
  if (file_.linkedSize() != records_->size()) return std::make_error_code(std::errc::io_error);
  file_ = collectors::PrivateFile();  // NFS would keep an open file under another name
  if (const auto error = folder_.rename(copysName(), name_)) return error;
  file_ = std::move(copy_->file);
  records_ = std::move(copy_->records);
  copy_.reset();
  std::erase_if(names_.threads, [this](const auto& entry) {
    return entry.second.hasEnded && !records_->hasThread(entry.first);
  });
  // Faults and each thread's last sample stay even under a limit that is too small for them.
  fullAt_ = std::max(plan_.limit, 2 * records_->size());
  return {};
}

void SampleFile::thinIfFull() {
  if (failure_ || records_->size() < fullAt_) return;
  if (!copy_) failure_ = beginCopy(plan_.limit / 8);
  const bool mustFinish = records_->size() > fullAt_ + fullAt_ / 16;
  for (bool more = !failure_; more; more = mustFinish && copy_ && !failure_) failure_ = copyPiece();
  if (failure_) dropCopy();
}

}  // namespace mpitap::recorder
