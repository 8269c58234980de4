// MPI-IO.
#include "recorder/process.h"
#include "wrappers/communicators.h"
#include "wrappers/datatypes.h"
#include "wrappers/operations.h"

namespace mpitap::wrappers {
namespace {

using journal::AccessKind;
using journal::kUnknownOffset;

struct File {
  journal::ObjectId id;
  bool sequential;         // MPI refuses questions about positions
  bool emptyView = false;  // MPI divides by its size
  Pending split = {};      // the split collective that has begun
  std::uint64_t collectives = 0;
};

constinit HandleMap<File> files;

constexpr auto kOpen = [](Call& call, const auto& real, MPI_Comm comm, const char* path, int mode, MPI_Info,
                          MPI_File* handle) {
  Communicator* const known = communicatorOf(comm);
  if (known == nullptr) return real();

  const int result = real();
  if (result != MPI_SUCCESS) return result;
  const journal::ObjectId id = newObjectId();
  recorder::slowPath([&] {
    const std::uint64_t identity = known->nextChildIdentity();
    recorder::process().defineForEvents(journal::File{
        id, identity, known->id, path, (mode & MPI_MODE_WRONLY) == 0, (mode & MPI_MODE_RDONLY) == 0});
    files.add(*handle, std::make_unique<File>(File{id, (mode & MPI_MODE_SEQUENTIAL) != 0}));
  });
  call.note(journal::Created{id});
  return result;
};

Pending begin(Call& call, File* file, AccessKind kind, bool collective, std::int64_t offset = kUnknownOffset,
              std::uint64_t bytes = 0, bool request = false) {
  if (file == nullptr) return {};
  // One that fails counts too: an error of the file system may reach only some of the ranks.
  if (collective) call.note(journal::Sequence{0, file->collectives++});
  return call.begin(journal::FileAccess{0, file->id, offset, bytes, kind, collective, request});
}

constexpr auto kClose = [](Call& call, const auto& real, MPI_File* variable) {
  File* const file = variable != nullptr ? files.find(*variable) : nullptr;
  if (file == nullptr) return real();
  MPI_File handle = *variable;
  const Pending pending = begin(call, file, AccessKind::Close, true);
  const int result = real();
  if (result == MPI_SUCCESS) files.remove(handle, file);
  return returned(call, pending, result);
};

template <AccessKind Kind>
constexpr auto kCollectively = [](Call& call, const auto& real, MPI_File handle, auto...) {
  const Pending pending = begin(call, files.find(handle), Kind, true);
  return returned(call, pending, real());
};

constexpr auto kSetView = [](Call& call, const auto& real, MPI_File handle, MPI_Offset, MPI_Datatype,
                             MPI_Datatype layout, auto...) {
  const int result = kCollectively<AccessKind::Configure>(call, real, handle);
  if (File* const file = files.find(handle); file != nullptr && result == MPI_SUCCESS)
    file->emptyView = bytesOf(1, layout) == 0;
  return result;
};

enum class Position { Own, Given, Shared };

// Positions count the elements that the view shows.
std::int64_t byteOffset(const File* file, MPI_File handle, Position position, MPI_Offset given) {
  if (file == nullptr || file->sequential || file->emptyView || position == Position::Shared)
    return kUnknownOffset;
  if (position == Position::Own) pmpi<Mpi::File_get_position>(handle, &given);
  MPI_Offset offset = kUnknownOffset;
  if (given >= 0) pmpi<Mpi::File_get_byte_offset>(handle, given, &offset);
  return offset;
}

constexpr auto kSeek = [](Call& call, const auto& real, MPI_File handle, MPI_Offset, int) {
  const int result = real();
  File* const file = files.find(handle);
  if (result == MPI_SUCCESS)
    begin(call, file, AccessKind::Seek, false, byteOffset(file, handle, Position::Own, 0));
  return result;
};

enum class Ending { Status, Request, Split };

// Arguments: the file, an offset if the position is given, a buffer, a count, a type, and the ending's.
template <AccessKind Kind, Position Where, bool IsCollective, Ending How>
struct Access {
  int operator()(Call& call, const auto& real, MPI_File handle, auto... /*arguments*/) const {
    constexpr std::size_t kCountPlace = Where == Position::Given ? 3 : 2;
    File* const file = files.find(handle);
    if (file == nullptr) return real();
    MPI_Offset given = 0;
    if constexpr (Where == Position::Given) given = real.template argument<1>();
    const std::uint64_t bytes =
        bytesOf(real.template argument<kCountPlace>(), real.template argument<kCountPlace + 1>());
    const Pending pending = begin(call, file, Kind, IsCollective, byteOffset(file, handle, Where, given),
                                  bytes, How != Ending::Status);
    if constexpr (How == Ending::Status) {
      return completeBlocking(call, pending, real);
    } else if constexpr (How == Ending::Request) {
      return started(call, pending, real(), real.last());
    } else {
      const int result = real();
      result == MPI_SUCCESS ? void(file->split = pending) : call.ended(pending, Outcome::Failed);
      return result;
    }
  }
};

constexpr auto kEndSplit = [](Call& call, const auto& real, MPI_File handle, const void*, MPI_Status* given) {
  const Status status(given);
  const int result = real.withLast(status.get());
  if (File* const file = files.find(handle); file != nullptr && result == MPI_SUCCESS) {
    call.ended(std::exchange(file->split, {}), Outcome::Completed, bytesIn(*status.get()));
  }
  return result;
};

}  // namespace

#define MPITAP_BIND_ACCESS(verb, kind)                                                                    \
  MPITAP_BIND(File_##verb, Plain, Access<kind, Position::Own, false, Ending::Status>{});                  \
  MPITAP_BIND(File_##verb##_all, Plain, Access<kind, Position::Own, true, Ending::Status>{});             \
  MPITAP_BIND(File_##verb##_at, Plain, Access<kind, Position::Given, false, Ending::Status>{});           \
  MPITAP_BIND(File_##verb##_at_all, Plain, Access<kind, Position::Given, true, Ending::Status>{});        \
  MPITAP_BIND(File_##verb##_shared, Plain, Access<kind, Position::Shared, false, Ending::Status>{});      \
  MPITAP_BIND(File_##verb##_ordered, Plain, Access<kind, Position::Shared, true, Ending::Status>{});      \
  MPITAP_BIND(File_i##verb, Plain, Access<kind, Position::Own, false, Ending::Request>{});                \
  MPITAP_BIND(File_i##verb##_all, Plain, Access<kind, Position::Own, true, Ending::Request>{});           \
  MPITAP_BIND(File_i##verb##_at, Plain, Access<kind, Position::Given, false, Ending::Request>{});         \
  MPITAP_BIND(File_i##verb##_at_all, Plain, Access<kind, Position::Given, true, Ending::Request>{});      \
  MPITAP_BIND(File_i##verb##_shared, Plain, Access<kind, Position::Shared, false, Ending::Request>{});    \
  MPITAP_BIND(File_##verb##_all_begin, Plain, Access<kind, Position::Own, true, Ending::Split>{});        \
  MPITAP_BIND(File_##verb##_at_all_begin, Plain, Access<kind, Position::Given, true, Ending::Split>{});   \
  MPITAP_BIND(File_##verb##_ordered_begin, Plain, Access<kind, Position::Shared, true, Ending::Split>{}); \
  MPITAP_BIND(File_##verb##_all_end, Plain, kEndSplit);                                                   \
  MPITAP_BIND(File_##verb##_at_all_end, Plain, kEndSplit);                                                \
  MPITAP_BIND(File_##verb##_ordered_end, Plain, kEndSplit)

void bindFiles(Bindings& bindings) {
  MPITAP_BIND(File_open, Plain, kOpen);
  MPITAP_BIND(File_close, Plain, kClose);
  MPITAP_BIND(File_sync, Plain, kCollectively<AccessKind::Sync>);
  MPITAP_BIND(File_set_view, Plain, kSetView);
  MPITAP_BIND(File_set_size, Plain, kCollectively<AccessKind::Configure>);
  MPITAP_BIND(File_preallocate, Plain, kCollectively<AccessKind::Configure>);
  MPITAP_BIND(File_set_info, Plain, kCollectively<AccessKind::Configure>);
  MPITAP_BIND(File_set_atomicity, Plain, kCollectively<AccessKind::Configure>);
  MPITAP_BIND(File_seek, Plain, kSeek);
  MPITAP_BIND(File_seek_shared, Plain, kCollectively<AccessKind::Seek>);
  MPITAP_BIND_ACCESS(read, AccessKind::Read);
  MPITAP_BIND_ACCESS(write, AccessKind::Write);
}

}  // namespace mpitap::wrappers
