#include "recorder/sites/phases.h"

#include <map>
#include <mutex>
#include <string>

#include "recorder/output/output.h"
#include "recorder/thread/slow_path.h"

namespace mpitap::recorder {

PhaseNames::Named PhaseNames::define(std::string_view name) {
  constexpr std::size_t kMostNames = 10'000;
  constexpr std::size_t kMostBytes = 1 << 20;
  constexpr std::string_view kOthers = "(other phases)";
  static std::mutex mutex;
  static auto& ids = *new std::map<std::string, std::uint32_t, std::less<>>;
  static std::size_t bytes = 0;

  const std::lock_guard lock(mutex);
  auto entry = ids.find(name);
  if (entry == ids.end() && (ids.size() >= kMostNames || bytes + name.size() > kMostBytes))
    entry = ids.find(name = kOthers);
  if (entry != ids.end()) return {entry->first, entry->second};
  if (name == kOthers) {
    output().remark("phases", "more than " + std::to_string(kMostNames) +
                                  " names of phases, or 1 MiB of them: new ones are all called " +
                                  std::string(kOthers));
  }
  bytes += name.size();
  entry = ids.emplace(name, ids.size() + 1).first;
  output().define(journal::Phase{entry->second, entry->first});
  return {entry->first, entry->second};
}

std::uint32_t PhaseNames::idOf(std::string_view name) {
  Named& recent = recent_[journal::hashBytes(std::as_bytes(std::span(name))) % recent_.size()];
  if (recent.id != 0 && recent.name == name) [[likely]]
    return recent.id;
  recent = {};
  slowPath([&] { recent = define(name); });
  return recent.id;
}

}  // namespace mpitap::recorder
