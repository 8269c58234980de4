#include "trace/symbols/names.h"

#include <absl/debugging/internal/demangle.h>
#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>

#include "journal/format/format.h"

namespace mpitap::trace {
namespace {

constexpr std::size_t kLongestName = 1024;

std::string withoutCloneSuffix(const std::string& symbol) {
  std::size_t end = symbol.size();
  for (const char* suffix : {".constprop", ".isra", ".part", ".cold", ".lto_priv", ".localalias", "._omp_fn",
                             ".omp_outlined", ".llvm."})
    end = std::min(end, symbol.find(suffix, 1));
  return symbol.substr(0, end);
}

std::optional<std::string> moduleProcedure(std::string_view symbol, std::string_view prefix,
                                           std::string_view infix, std::string_view suffix) {
  if (!symbol.starts_with(prefix) || !symbol.substr(prefix.size()).ends_with(suffix)) return std::nullopt;
  symbol = symbol.substr(prefix.size(), symbol.size() - prefix.size() - suffix.size());
  const std::size_t place = symbol.find(infix);
  if (place == std::string_view::npos) return std::nullopt;
  return std::string(symbol.substr(0, place)) + "::" + std::string(symbol.substr(place + infix.size()));
}

// A mangled name refers back to its own parts, by "S_", "S0_", "T_" and so on. Each reference can double the
// length of the demangled text.
bool mayExplode(std::string_view mangled) {
  constexpr int kMostReferences = 14;
  int references = 0;
  for (std::size_t at = 0; at < mangled.size(); ++at) {
    if (mangled[at] != 'S' && mangled[at] != 'T') continue;
    const std::size_t end = mangled.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at);
    if (end != std::string_view::npos && end - at <= 3 && mangled[end] == '_') ++references;
  }
  return references > kMostReferences || mangled.size() > kLongestName;
}

// A hash of the whole name stands for what is left out, so that instances and overloads stay apart.
std::string withHashOf(std::string_view shortName, const std::string& whole) {
  if (shortName.ends_with("()")) shortName.remove_suffix(2);
  return fmt::format("{}(#{:08x})", shortName,
                     static_cast<std::uint32_t>(journal::hashBytes(std::as_bytes(std::span(whole)))));
}

std::optional<std::string> cppName(const std::string& mangled) {
  if (!mayExplode(mangled)) {
    const std::unique_ptr<char, void (*)(void*)> text{
        abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free};
    if (!text) return std::nullopt;
    if (std::string name = text.get(); name.size() <= kLongestName) return name;
  }
  // Abseil's demangler leaves out template arguments and parameters, and takes no memory.
  std::array<char, kLongestName> name{};
  if (!absl::debugging_internal::Demangle(mangled.c_str(), name.data(), name.size())) return std::nullopt;
  return withHashOf(name.data(), mangled);
}

}  // namespace

std::string demangle(const std::string& symbol) {
  std::string name = withoutCloneSuffix(symbol);
  if (const auto cpp = name.starts_with("_Z") ? cppName(name) : std::nullopt) return *cpp;
  if (name.size() > kLongestName)
    return withHashOf(name.substr(0, std::min<std::size_t>(name.find('<'), 80)), name);
  if (auto gnu = moduleProcedure(name, "__", "_MOD_", "")) return *gnu;
  if (auto flang = moduleProcedure(name, "_QM", "P", "")) return *flang;
  if (auto intel = moduleProcedure(name, "", "_mp_", "_")) return *intel;
  return name;
}

}  // namespace mpitap::trace
