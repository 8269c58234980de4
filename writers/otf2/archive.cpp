#include "writers/otf2/archive.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <system_error>

namespace mpitap::writers {
namespace {

// The library drops many errors on their way up, and goes on to crash. So they leave from here.
OTF2_ErrorCode throwError(void*, const char*, std::uint64_t, const char*, OTF2_ErrorCode code,
                          const char* format, va_list arguments) {
  const int cause = errno;
  if (code == OTF2_WARNING || code == OTF2_DEPRECATED) return code;
  if (code > OTF2_ERROR_INVALID && code <= OTF2_ERROR_EXDEV && cause != 0) {
    throw std::system_error(cause, std::generic_category(), "cannot write the OTF2 archive");
  }
  std::array<char, 512> detail{};
  if (format != nullptr) std::vsnprintf(detail.data(), detail.size(), format, arguments);
  throw std::runtime_error(
      fmt::format("cannot write the OTF2 archive: {} ({})", OTF2_Error_GetDescription(code), detail.data()));
}

constexpr OTF2_FlushCallbacks kAlwaysFlush{
    .otf2_pre_flush = [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType {
      return OTF2_FLUSH;
    }};

// A writer gets one chunk. Refusing it a second makes it flush, which keeps memory small.
constexpr OTF2_MemoryCallbacks kOneChunk{
    .otf2_allocate = [](void*, OTF2_FileType, OTF2_LocationRef, void** chunk, std::uint64_t size) -> void* {
      return *chunk != nullptr ? nullptr : *chunk = std::malloc(size);
    },
    .otf2_free_all =
        [](void*, OTF2_FileType, OTF2_LocationRef, void** chunk, bool) {
          std::free(*chunk);
          *chunk = nullptr;
        }};

// Says that this is not the first of the archive's writers, which alone makes folders and the anchor.
// All that it is ever sent is the first one's status: zero, for success.
constexpr auto kNothingToDo = [](auto...) { return OTF2_CALLBACK_SUCCESS; };
constexpr OTF2_CollectiveCallbacks kSecondOfTwo{
    .otf2_get_size =
        [](void*, OTF2_CollectiveContext*, std::uint32_t* size) {
          *size = 2;
          return OTF2_CALLBACK_SUCCESS;
        },
    .otf2_get_rank =
        [](void*, OTF2_CollectiveContext*, std::uint32_t* rank) {
          *rank = 1;
          return OTF2_CALLBACK_SUCCESS;
        },
    .otf2_barrier = kNothingToDo,
    .otf2_bcast =
        [](void*, OTF2_CollectiveContext*, void* data, std::uint32_t count, OTF2_Type type, std::uint32_t) {
          const int widthLog2 = (type - OTF2_TYPE_UINT8) % (OTF2_TYPE_INT8 - OTF2_TYPE_UINT8);
          std::memset(data, 0, std::size_t{count} << widthLog2);
          return OTF2_CALLBACK_SUCCESS;
        },
    .otf2_gather = kNothingToDo,
    .otf2_gatherv = kNothingToDo,
    .otf2_scatter = kNothingToDo,
    .otf2_scatterv = kNothingToDo};

// A definition cannot span chunks.
std::uint64_t definitionChunkSize(std::size_t largestList) {
  constexpr std::uint64_t kBytesPerEntry = 10;
  return std::clamp<std::uint64_t>(largestList * kBytesPerEntry, OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX);
}

}  // namespace

Otf2Archive::Otf2Archive(const std::filesystem::path& anchor, Part part, std::size_t largestList) {
  static std::once_flag once;
  std::call_once(once, [] { OTF2_Error_RegisterCallback(throwError, nullptr); });
  archive_ = OTF2_Archive_Open(anchor.parent_path().c_str(), anchor.stem().c_str(), OTF2_FILEMODE_WRITE,
                               OTF2_CHUNK_SIZE_MIN, definitionChunkSize(largestList), OTF2_SUBSTRATE_POSIX,
                               OTF2_COMPRESSION_NONE);
  OTF2_Archive_SetFlushCallbacks(archive_, &kAlwaysFlush, nullptr);
  OTF2_Archive_SetMemoryCallbacks(archive_, &kOneChunk, nullptr);
  if (part == Part::Head) {
    OTF2_Archive_SetSerialCollectiveCallbacks(archive_);
  } else {
    OTF2_Archive_SetCollectiveCallbacks(archive_, &kSecondOfTwo, nullptr, nullptr, nullptr);
  }
}

void Otf2Archive::writeEventsAside() {
  try {
    aside_ = std::make_unique<DeferredCalls>();
  } catch (const std::system_error&) {  // this thread writes them
  }
}

OTF2_Archive* Otf2Archive::get() const {
  if (aside_) aside_->finish();
  return archive_;
}

std::uint64_t Otf2Archive::closeEvents(OTF2_EvtWriter* writer) const {
  OTF2_Archive* const archive = get();
  std::uint64_t events = 0;
  OTF2_EvtWriter_GetNumberOfEvents(writer, &events);
  OTF2_Archive_CloseEvtWriter(archive, writer);
  return events;
}

}  // namespace mpitap::writers
