#include "collectors/sampling/memory_map.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "collectors/sampling/system_calls.h"

namespace mpitap::collectors {
namespace {

Mapping parseMapping(std::string_view line) {
  constexpr std::string_view kDeleted = " (deleted)";
  Mapping mapping;
  char* rest = nullptr;
  mapping.start = std::strtoull(line.data(), &rest, 16);
  mapping.end = std::strtoull(rest + 1, &rest, 16);
  mapping.executable = rest[3] == 'x';
  mapping.offset = std::strtoull(rest + 5, nullptr, 16);
  mapping.deleted = line.ends_with(kDeleted);
  if (mapping.deleted) line.remove_suffix(kDeleted.size());
  mapping.path = line.substr(std::min(line.find_first_of("/["), line.size()));
  return mapping;
}

}  // namespace

std::vector<Mapping> readMappings() {
  // An emulator knows only the first, which is empty once the process's first thread has ended.
  std::string maps = PrivateFile("/proc/self/maps", O_RDONLY).readAll();
  if (maps.empty()) maps = PrivateFile("/proc/thread-self/maps", O_RDONLY).readAll();
  std::vector<Mapping> mappings;
  for (std::size_t line = 0, end = 0; (end = maps.find('\n', line)) != std::string::npos; line = end + 1)
    mappings.push_back(parseMapping(std::string_view(maps).substr(line, end - line)));
  return mappings;
}

void MappedFiles::refresh(Nanoseconds now) {
  if (std::exchange(askedAt_, now) == now || now < nextReload_) return;
  // No file has been touched or unmapped while the count of files' pages stands still.
  const std::uint64_t filePages = residentPages().ofFiles;
  if (std::exchange(filePages_, filePages) != filePages) nextReload_ = now + pauseAfter([&] { reload(); });
}

std::string MappedFiles::largest(Nanoseconds now) {
  refresh(now);
  const auto found = std::ranges::max_element(
      byEnd_, {}, [](const auto& entry) { return entry.second.end - entry.second.start; });
  return found == byEnd_.end() ? "" : found->second.path;
}

std::string MappedFiles::pathAt(std::uintptr_t address, Nanoseconds now) {
  refresh(now);
  const auto found = byEnd_.upper_bound(address);
  return found != byEnd_.end() && found->second.start <= address ? found->second.path : "";
}

void MappedFiles::reload() {
  constexpr std::size_t kMostKept = 10'000;
  if (byEnd_.size() > kMostKept) byEnd_.clear();
  const std::vector<Mapping> mappings = readMappings();
  std::set<std::string_view> modules;
  for (const Mapping& mapping : mappings) {
    if (mapping.executable) modules.insert(mapping.path);
  }
  for (const Mapping& mapping : mappings) {
    for (auto old = byEnd_.upper_bound(mapping.start);
         old != byEnd_.end() && old->second.start < mapping.end;)
      old = byEnd_.erase(old);
    // Shared memory and huge pages are listed as deleted files.
    if (isProgramsFile(mapping.path, journalFolder_) && !mapping.deleted && !modules.contains(mapping.path))
      byEnd_[mapping.end] = mapping;
  }
}

}  // namespace mpitap::collectors
