#include "report/page/glossary.h"

#include <algorithm>

#include "report/sampled_views.h"
#include "report/words.h"

namespace mpitap::report {
namespace {

// The page has a colour for each.
const char* familyOf(const CallSite& site) {
  using enum model::Family;
  switch (site.info.family) {
    case Other: return "other";
    case PointToPoint: return site.info.completion == model::Completion::None ? "message" : "completion";
    case OneSided: return "window";
    case FileData:
    case FileMetadata: return "file";
    default: return "collective";
  }
}

}  // namespace

std::string Glossary::text(const std::string& usersText) {
  constexpr std::size_t kLongest = 200;
  constexpr std::size_t kLongestWithoutRoom = 40;
  std::string shown = printable(usersText, room_ > 0 ? kLongest : kLongestWithoutRoom);
  room_ -= std::ssize(shown);
  return shown;
}

// One routine must have one name, however little room is left.
std::string Glossary::routine(const trace::Frame& known) {
  const std::string name =
      routineWords({.module = known.module, .symbol = known.symbol, .entry = known.entry});
  const auto [entry, isNew] = routines_.try_emplace(name);
  if (isNew) entry->second = text(name);
  return entry->second;
}

std::size_t Glossary::frame(const trace::Frame& known, bool withSource) {
  return frames_.indexOf({&known, withSource}, [&] {
    Json entry{routine(known), text(placeWords(known))};
    if (const auto source = withSource && room_ > 0 ? sources_.around(known) : std::nullopt) {
      entry.push_back({source->first, known.line, source->changed, source->lines});
      for (const std::string& line : source->lines) room_ -= std::ssize(line);
    }
    return entry;
  });
}

std::size_t Glossary::site(CallSiteId id) {
  return sites_.indexOf(id, [&] {
    const CallSite& site = report_[id];
    return Json{text(callWords(site)), familyOf(site), frame(site.frame, true)};
  });
}

std::size_t Glossary::path(trace::SiteId id) {
  return paths_.indexOf(id, [&] {
    Json entry = Json::array({site(report_.scope.sites.of(id))});
    for (const std::uint32_t index : report_.scope.job.sites[id].frames)
      entry.push_back(frame(report_.scope.job.frames[index], true));
    return entry;
  });
}

std::size_t Glossary::stack(StackId id) {
  if (id == trace::kNoStack) return 0;
  if (const auto known = stacks_.indices.find(std::pair(id, true)); known != stacks_.indices.end())
    return known->second + 1;
  const Routines& routines = report_.routines;
  std::vector<StackId> chain{id};
  for (StackId caller = id; (caller = routines.callerOf(caller)) != trace::kNoStack;) {
    if (routines.isRoutine(caller)) chain.push_back(caller);
  }
  std::size_t number = 0;
  std::reverse(chain.begin(), chain.end());
  for (const StackId link : chain) {
    const bool last = link == id;
    number = 1 + stacks_.indexOf({link, last}, [&] {
      return Json{number, frame(routines.frameOf(link), last)};
    });
  }
  return number;
}

std::uint64_t Glossary::sample(std::uint64_t what) {
  const SampleKey key = SampleKey::of(what);
  return SampleKey{static_cast<StackId>(stack(key.stack)), key.activity}.what();
}

std::size_t Glossary::name(const std::string& usersText) {
  return names_.indexOf(usersText, [&] { return Json(text(usersText)); });
}

Json Glossary::json() const {
  return {{"frames", frames_.entries},
          {"sites", sites_.entries},
          {"paths", paths_.entries},
          {"stacks", stacks_.entries},
          {"names", names_.entries}};
}

}  // namespace mpitap::report
