#include "wrappers/groups.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "recorder/output/output.h"
#include "wrappers/abi.h"
#include "wrappers/functions.h"

namespace mpitap::wrappers {
namespace {

struct Known {
  std::mutex mutex;
  std::function<MPI_Group()> worldSource;
  std::unordered_map<std::uint64_t, std::uint32_t> ids;  // by members
  std::uint32_t lastId = 0;
};

Known& known() {
  static Known& instance = *new Known;
  return instance;
}

Group define(const std::vector<journal::RankRun>& runs, int size) {
  const std::uint64_t members = journal::hashBytes(std::as_bytes(std::span{runs}));
  const std::lock_guard lock(known().mutex);
  constexpr std::size_t kMostRemembered = 10'000;  // one that is forgotten is defined again
  if (known().ids.size() == kMostRemembered) known().ids.clear();
  const auto [entry, isNew] = known().ids.try_emplace(members, known().lastId + 1);
  if (isNew) recorder::output().define(journal::Group{++known().lastId, runs});
  return {entry->second, size, members};
}

MPI_Group newWorldHandle() {
  const std::lock_guard lock(known().mutex);
  return known().worldSource ? known().worldSource() : MPI_GROUP_NULL;
}

std::vector<int> ranksFrom(int first, int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), first);
  return ranks;
}

std::vector<int> translate(MPI_Group from, int first, int count, MPI_Group to) {
  std::vector<int> translated(count);
  if (count > 0)
    pmpi<Mpi::Group_translate_ranks>(from, count, ranksFrom(first, count).data(), to, translated.data());
  return translated;
}

// Open MPI searches the whole target group for each rank, which is quadratic. Most groups keep the world's
// order, so their members are sought in one short window of the world after another. This stops at the first
// member that is out of order.
void translateAscending(MPI_Group group, int size, MPI_Group world, std::vector<int>& inWorld) {
  constexpr int kLongestWindow = 64;
  int worldSize = 0;
  pmpi<Mpi::Group_size>(world, &worldSize);
  const int length = std::clamp(worldSize / 2, 1, kLongestWindow);
  if (size <= length) return;
  for (int first = 0; first < worldSize && std::ssize(inWorld) < size; first += length) {
    const int count = std::min(length, worldSize - first);
    const int done = static_cast<int>(inWorld.size());
    MPI_Group window = MPI_GROUP_NULL;
    pmpi<Mpi::Group_incl>(world, count, ranksFrom(first, count).data(), &window);
    for (const int place : translate(group, done, std::min(count, size - done), window)) {
      if (place == MPI_UNDEFINED) break;
      inWorld.push_back(first + place);
    }
    pmpi<Mpi::Group_free>(&window);
  }
}

}  // namespace

void setWorldSource(std::function<MPI_Group()> source) {
  const std::lock_guard lock(known().mutex);
  known().worldSource = std::move(source);
}

bool isMpiRunning() {
  const std::lock_guard lock(known().mutex);
  return static_cast<bool>(known().worldSource);
}

Group groupOf(MPI_Group handle) {
  MPI_Group world = looksValid(handle, MPI_GROUP_NULL) ? newWorldHandle() : MPI_GROUP_NULL;
  if (world == MPI_GROUP_NULL) return {};
  int size = 0;
  pmpi<Mpi::Group_size>(handle, &size);
  std::vector<int> inWorld;
  inWorld.reserve(size);
  translateAscending(handle, size, world, inWorld);
  const int done = static_cast<int>(inWorld.size());
  std::ranges::copy(translate(handle, done, size - done, world), std::back_inserter(inWorld));
  pmpi<Mpi::Group_free>(&world);
  std::ranges::replace(inWorld, MPI_UNDEFINED, journal::kForeign);
  return define(journal::toRuns(inWorld), size);
}

Group worldGroup(int size) { return define({{0, static_cast<std::uint32_t>(size), size > 1 ? 1 : 0}}, size); }

}  // namespace mpitap::wrappers
