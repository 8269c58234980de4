// The sites, stacks and names that some of the page's data refers to, each once. Its numbers are its own.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "analysis/results.h"
#include "report/json.h"
#include "report/page/source_files.h"

namespace mpitap::report {

class Glossary {
 public:
  // Once it has taken `bytes`, it adds no source lines and cuts names short.
  Glossary(const Results& report, const SourceFiles& sources, std::size_t bytes)
      : report_(report), sources_(sources), room_(static_cast<std::ptrdiff_t>(bytes)) {}

  std::size_t site(CallSiteId id);
  std::size_t path(trace::SiteId id);
  // Takes and gives a SampleKey.
  std::uint64_t sample(std::uint64_t what);
  // As the flame graph names it.
  std::string routine(const trace::Frame& known);
  std::size_t name(const std::string& usersText);

  // browser/answers.js reads it.
  Json json() const;

 private:
  template <class Key>
  struct Part {
    absl::flat_hash_map<Key, std::size_t> indices;
    Json entries = Json::array();

    std::size_t indexOf(const Key& key, const auto& entryOf) {
      if (const auto known = indices.find(key); known != indices.end()) return known->second;
      Json entry = entryOf();
      entries.push_back(std::move(entry));
      return indices[key] = entries.size() - 1;
    }
  };

  // From 1; 0 for none.
  std::size_t stack(StackId id);
  std::size_t frame(const trace::Frame& known, bool withSource);
  std::string text(const std::string& usersText);

  const Results& report_;
  const SourceFiles& sources_;
  std::ptrdiff_t room_;
  Part<std::pair<const trace::Frame*, bool>> frames_;
  Part<CallSiteId> sites_;
  Part<trace::SiteId> paths_;
  Part<std::pair<StackId, bool>> stacks_;  // and whether samples end there
  Part<std::string> names_;
  absl::flat_hash_map<std::string, std::string> routines_;  // each name as it is shown
};

}  // namespace mpitap::report
