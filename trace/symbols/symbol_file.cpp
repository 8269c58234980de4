#include "trace/symbols/symbol_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/outside_job/replace_file.h"

namespace mpitap::trace {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;  // the file is known by how it begins

std::vector<Frame> framesFrom(const Json& entry) {
  std::vector<Frame> frames;
  for (const Json& frame : entry.at("frames")) {
    frames.push_back({.symbol = frame.at("symbol").get<std::string>(),
                      .file = frame.at("file").get<std::string>(),
                      .line = std::max(frame.at("line").get<int>(), 0),
                      .entry = frame.value("entry", std::uint64_t{0})});
  }
  return frames;
}

OrderedJson framesJson(const std::vector<Frame>& frames) {
  auto list = OrderedJson::array();
  for (const Frame& frame : frames) {
    list.push_back({{"symbol", frame.symbol}, {"file", frame.file}, {"line", frame.line}});
    if (frame.entry != 0) list.back()["entry"] = frame.entry;
  }
  return list;
}

void merge(const Json& file, Symbols& symbols) {
  for (const Json& module : file.at("modules")) {
    ModuleSymbols& known = symbols[module.at("build").get<std::string>()];
    known.path = module.at("path").get<std::string>();
    const bool hasLines = module.at("has_lines").get<bool>();
    known.hasLines |= hasLines;
    for (const Json& remark : module.value("remarks", Json::array()))
      known.remarks.insert(remark.get<std::string>());
    for (const Json& entry : module.at("addresses")) {
      std::vector<Frame> frames = framesFrom(entry);
      const auto address = entry.at("address").get<std::uint64_t>();
      // Another file may be from after the module's debug file came.
      if (!frames.empty() && (hasLines || !known.addresses.contains(address)))
        known.addresses[address] = std::move(frames);
    }
    for (const Json& entry : module.value("tail_calls", Json::array())) {
      const std::pair key(entry.at("address").get<std::uint64_t>(), entry.at("function").get<std::string>());
      if (std::vector<Frame> frames = framesFrom(entry); !frames.empty())
        known.tailCalls[key] = std::move(frames);
    }
  }
}

OrderedJson toJson(const std::string& build, const ModuleSymbols& module) {
  auto addresses = OrderedJson::array();
  for (const auto& [address, frames] : module.addresses)
    addresses.push_back({{"address", address}, {"frames", framesJson(frames)}});
  auto tailCalls = OrderedJson::array();
  for (const auto& [key, frames] : module.tailCalls)
    tailCalls.push_back({{"address", key.first}, {"function", key.second}, {"frames", framesJson(frames)}});
  return {{"path", module.path},
          {"build", build},
          {"has_lines", module.hasLines},
          {"remarks", module.remarks},
          {"addresses", std::move(addresses)},
          {"tail_calls", std::move(tailCalls)}};
}

}  // namespace

std::string buildOf(const journal::Module& module) {
  if (module.buildId.empty())
    return fmt::format("{} bytes, modified at {} ns", module.fileSize, module.modifiedNs);
  const std::vector<unsigned char> bytes(module.buildId.begin(), module.buildId.end());
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

Symbols loadSymbols(const Job& job) {
  Symbols symbols;
  std::error_code error;
  for (const std::string& part : job.parts) {
    for (const auto& entry : fs::directory_iterator(part, error)) {
      const std::string name = entry.path().filename();
      if (!name.starts_with("symbols.") || !name.ends_with(".json") || !entry.is_regular_file(error))
        continue;
      try {
        merge(Json::parse(std::ifstream(entry.path())), symbols);
      } catch (const Json::exception&) {
        continue;  // what it lacks is looked up again
      }
    }
  }
  return symbols;
}

void storeSymbols(const Job& job, const Symbols& symbols) {
  const auto first =
      std::ranges::find_if(job.processes, [](const Process& p) { return p.ending != Ending::Missing; });
  auto modules = OrderedJson::array();
  for (const auto& [build, module] : symbols) modules.push_back(toJson(build, module));
  const OrderedJson file{{"mpitap_symbols", 1},
                         {"command", first->command},
                         {"mpi", first->mpiVersion},
                         {"modules", std::move(modules)}};

  // Hosts that share no folder each write their own, and copying them together overwrites none.
  const auto rank = first - job.processes.begin();
  fs::path path = job.folder / "symbols.json";
  if (rank != 0 || !support::isOursToReplace(path, kStartOfSymbols))
    path = job.folder / fmt::format("symbols.{}.json", rank);
  if (!support::isOursToReplace(path, kStartOfSymbols)) return;
  support::replaceFile(path, file.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace mpitap::trace
