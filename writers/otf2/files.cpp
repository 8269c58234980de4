#include "writers/otf2/files.h"

namespace mpitap::writers {
using namespace trace;
namespace {

OTF2_IoAccessMode accessModeOf(const File& file) {
  if (!file.writable) return OTF2_IO_ACCESS_MODE_READ_ONLY;
  return file.readable ? OTF2_IO_ACCESS_MODE_READ_WRITE : OTF2_IO_ACCESS_MODE_WRITE_ONLY;
}

}  // namespace

void Otf2Files::create(std::uint32_t file) {
  out_.put<OTF2_EvtWriter_IoCreateHandle>(handle(file), accessModeOf(context_.job.files[file]),
                                          OTF2_IO_CREATION_FLAG_NONE, OTF2_IO_STATUS_FLAG_NONE);
}

void Otf2Files::begin(const FileAccess& access) {
  if (access.kind == AccessKind::Read) beginOperation(access, OTF2_IO_OPERATION_MODE_READ);
  if (access.kind == AccessKind::Write) beginOperation(access, OTF2_IO_OPERATION_MODE_WRITE);
  if (access.kind == AccessKind::Sync) beginOperation(access, OTF2_IO_OPERATION_MODE_FLUSH);
}

void Otf2Files::beginOperation(const FileAccess& access, OTF2_IoOperationMode mode) {
  if (access.kind != AccessKind::Sync && access.offset != kUnknownOffset)
    out_.addAttribute<OTF2_AttributeList_AddUint64>(kFileOffset, static_cast<std::uint64_t>(access.offset));
  const OTF2_IoOperationFlag flags = (access.request ? OTF2_IO_OPERATION_FLAG_NON_BLOCKING : 0) |
                                     (access.collective ? OTF2_IO_OPERATION_FLAG_COLLECTIVE : 0);
  out_.putWithAttributes<OTF2_EvtWriter_IoOperationBegin>(handle(access.file), mode, flags, access.bytes,
                                                          access.operation);
}

void Otf2Files::end(const FileAccess& access) {
  if (access.request)
    return out_.put<OTF2_EvtWriter_IoOperationIssued>(handle(access.file), access.operation);
  if (access.kind == AccessKind::Sync)
    out_.put<OTF2_EvtWriter_IoOperationComplete>(handle(access.file), 0U, access.operation);
  if (access.kind == AccessKind::Close) out_.put<OTF2_EvtWriter_IoDestroyHandle>(handle(access.file));
  if (access.kind == AccessKind::Seek && access.offset != kUnknownOffset) {
    out_.put<OTF2_EvtWriter_IoSeek>(handle(access.file), access.offset, OTF2_IO_SEEK_FROM_START,
                                    access.offset);
  }
}

void Otf2Files::finish(const Finished& finished) {
  const OTF2_IoHandleRef file = handle(finished.access->file);
  if (finished.outcome == Outcome::Cancelled) {
    return out_.put<OTF2_EvtWriter_IoOperationCancelled>(file, finished.operation);
  }
  out_.put<OTF2_EvtWriter_IoOperationComplete>(file, finished.bytes, finished.operation);
}

}  // namespace mpitap::writers
