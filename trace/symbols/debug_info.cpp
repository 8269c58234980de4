#include "trace/symbols/debug_info.h"
#include "support/in_job/libraries.h"
#include "support/in_job/text.h"
#include "trace/symbols/names.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "trace/symbols/function_entries.h"
#include "trace/symbols/lost_lines.h"
#include "trace/symbols/tail_calls.h"
#include "trace/symbols/zstd_sections.h"

namespace mpitap::trace {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestScope = 256;

// Finds the entry whose code holds an address. We keep our own, as Clang writes no .debug_aranges.
class CodeIndex {
 public:
  void add(Dwarf_Die entry) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &start, &end)) > 0;) {
      if (start != 0 && start < end)
        ranges_.try_emplace(start, end, entry);  // the linker zeroes what it drops
    }
  }

  std::optional<Dwarf_Die> find(Dwarf_Addr address) const {
    auto after = ranges_.upper_bound(address);
    if (after == ranges_.begin() || address >= (--after)->second.first) return std::nullopt;
    return after->second.second;
  }

 private:
  std::map<Dwarf_Addr, std::pair<Dwarf_Addr, Dwarf_Die>> ranges_;
};

void forEachChild(Dwarf_Die parent, const auto& visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) visit(child);
}

// Functions lie within namespaces, Fortran modules, local classes and each other.
void indexFunctions(Dwarf_Die scope, int depth, CodeIndex& index) {
  if (dwarf_tag(&scope) == DW_TAG_subprogram) index.add(scope);
  if (depth < kDeepestScope)
    forEachChild(scope, [&](Dwarf_Die child) { indexFunctions(child, depth + 1, index); });
}

// The function, and then each that is inlined into the one before at this address.
std::vector<Dwarf_Die> inlineChain(Dwarf_Die function, Dwarf_Addr address) {
  std::vector<Dwarf_Die> chain{function};
  std::optional<Dwarf_Die> scope = function;
  for (int depth = 0; scope && depth < kDeepestScope; ++depth) {
    forEachChild(*std::exchange(scope, std::nullopt), [&](Dwarf_Die child) {
      if (dwarf_haspc(&child, address) == 1) scope = child;
    });
    if (scope && dwarf_tag(&*scope) == DW_TAG_inlined_subroutine) chain.push_back(*scope);
  }
  return chain;
}

std::string textOf(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* const text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text == nullptr ? "" : text;
}

std::optional<Dwarf_Word> numberOf(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

std::string nameOf(Dwarf_Die function) {
  const std::string linked = textOf(function, DW_AT_linkage_name);
  const std::string readable = demangle(linked);
  return readable != linked ? readable : demangle(textOf(function, DW_AT_name));
}

Frame placeIn(Dwarf_Die unit, const char* file, Dwarf_Word line) {
  if (file == nullptr) return {};
  return {.file = (fs::path(textOf(unit, DW_AT_comp_dir)) / file).lexically_normal(),
          .line = static_cast<int>(line)};
}

Frame placeOfAddress(Dwarf_Die unit, Dwarf_Addr address) {
  Dwarf_Line* const row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (dwarf_lineno(row, &line) != 0) return {};
  return placeIn(unit, dwarf_linesrc(row, nullptr, nullptr), static_cast<Dwarf_Word>(line));
}

Frame placeOfInlining(Dwarf_Die unit, Dwarf_Die inlined) {
  Dwarf_Files* files = nullptr;
  Dwarf_Die own;  // which is not `unit` if that is split
  const auto file = numberOf(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(dwarf_diecu(&inlined, &own, nullptr, nullptr), &files, nullptr) != 0)
    return {};
  return placeIn(unit, dwarf_filesrc(files, *file, nullptr, nullptr),
                 numberOf(inlined, DW_AT_call_line).value_or(0));
}

bool isFortran(Dwarf_Die unit) {
  const int language = dwarf_srclang(&unit);
  return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
         language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
}

// The function that a call instruction names; 0 for any other instruction.
Dwarf_Addr targetOfCall(Dwfl_Module* module, Dwarf_Addr returnAddress) {
  Dwarf_Addr offset = returnAddress - 5;
  Dwarf_Addr bias = 0;
  Elf_Scn* const section = dwfl_module_address_section(module, &offset, &bias);
  const Elf_Data* const code = section != nullptr ? elf_getdata(section, nullptr) : nullptr;
  const Elf64_Ehdr* const header = elf64_getehdr(dwfl_module_getelf(module, &bias));
  if (code == nullptr || code->d_buf == nullptr || header == nullptr || offset + 5 > code->d_size) return 0;
  const auto* const bytes = static_cast<const std::uint8_t*>(code->d_buf) + offset;
  std::uint32_t last = 0;
  std::memcpy(&last, bytes + 1, sizeof last);
  if (header->e_machine == EM_X86_64 && bytes[0] == 0xe8)
    return returnAddress + static_cast<std::int32_t>(last);
  if (header->e_machine == EM_AARCH64 && last >> 26 == 0b100101)
    return returnAddress - 4 + (static_cast<std::int32_t>(last << 6) >> 4);
  return 0;
}

// Such as "mpi_barrier_", "PMPI_Barrier" and "MPI::Comm::Barrier() const".
bool isMpisName(const std::string& name) {
  const std::string lower = support::lowerCase(name.substr(0, 5));
  return lower.starts_with("mpi") || lower.starts_with("pmpi") || lower.starts_with("ompi");
}

bool isSameBuild(const journal::Module& recorded, Dwfl_Module* module, const struct stat& file) {
  if (recorded.buildId.empty()) {
    return static_cast<std::uint64_t>(file.st_size) == recorded.fileSize &&
           file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec == recorded.modifiedNs;
  }
  const unsigned char* id = nullptr;
  GElf_Addr where = 0;
  const int size = dwfl_module_build_id(module, &id, &where);
  return size > 0 && recorded.buildId == std::string_view(reinterpret_cast<const char*>(id), size);
}

}  // namespace

struct DebugInfo::State {
  explicit State(const fs::path& extraFolder)
      : searchPath(":.debug:/usr/lib/debug:" + extraFolder.string()) {}

  void indexUnits() {
    if (std::exchange(indexed, true) || !wantsLines) return;
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;)
      units.add(*unit);
  }

  // With -gsplit-dwarf, a unit has only its lines, and the rest lies in a file of its own.
  Dwarf_Die wholeUnit(Dwarf_Die unit) {
    std::uint8_t type = 0;
    Dwarf_Die split{};
    if (dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0 ||
        type != DW_UT_skeleton)
      return unit;
    if (split.addr != nullptr) return split;
    remarks.insert(
        "lacks the .dwo files of -gsplit-dwarf, so an inlined routine has its caller's name; "
        "keep them where the compiler wrote them");
    return unit;
  }

  std::optional<Dwarf_Die> functionAt(Dwarf_Die unit, Dwarf_Addr address) {
    const auto [entry, added] = functions.try_emplace(unit.addr);
    if (added) indexFunctions(wholeUnit(unit), 0, entry->second);
    return entry->second.find(address);
  }

  // libdw's own search goes through the whole table for each address.
  void indexSymbols() {
    for (int index = 1, count = dwfl_module_getsymtab(module); index < count; ++index) {
      GElf_Sym entry;
      GElf_Addr start = 0;
      const char* const name =
          dwfl_module_getsym_info(module, index, &entry, &start, nullptr, nullptr, nullptr);
      if (name == nullptr || entry.st_size == 0 || GELF_ST_TYPE(entry.st_info) == STT_TLS) continue;
      // Of several names, the exported one with the fewest underscores is the one that people know.
      const auto rank = std::pair(GELF_ST_BIND(entry.st_info) == STB_LOCAL, std::strspn(name, "_"));
      const auto [known, isNew] = symbols.try_emplace(start, Symbol{name, entry.st_size, rank});
      if (!isNew && rank < known->second.rank) known->second = {name, entry.st_size, rank};
    }
  }

  std::optional<Dwarf_Die> unitDefining(const std::string& name) {
    const int count = addressesByName.empty() ? dwfl_module_getsymtab(module) : 0;
    for (int index = 0; index < count; ++index) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      const char* const found =
          dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
      if (found != nullptr && GELF_ST_BIND(symbol.st_info) != STB_LOCAL) addressesByName[found] = address;
    }
    const auto found = addressesByName.find(name);
    const auto unit = found == addressesByName.end() ? std::nullopt : units.find(found->second - bias);
    return unit ? std::optional(wholeUnit(*unit)) : std::nullopt;
  }

  // It takes the descriptor, unless that is -1.
  bool load(const fs::path& path, int descriptor) {
    session.reset(dwfl_begin(&callbacks));
    module = session ? dwfl_report_elf(session.get(), "", path.c_str(), descriptor, 0, true) : nullptr;
    if (session) dwfl_report_end(session.get(), nullptr, nullptr);
    return module != nullptr;
  }

  // Of the module itself, or of its separate debug file.
  int unpackedCopy() {
    const char* debugFile = nullptr;
    const int own = copyWithZstdUnpacked(dwfl_module_getelf(module, &bias));
    if (own >= 0) return own;
    dwfl_module_getdwarf(module, &bias);
    dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &debugFile);
    const int descriptor = debugFile != nullptr ? ::open(debugFile, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0) return -1;
    Elf* const file = elf_begin(descriptor, ELF_C_READ_MMAP, nullptr);
    const int copy = copyWithZstdUnpacked(file);
    elf_end(file);
    close(descriptor);
    return copy;
  }

  // From the ELF symbol table.
  std::string symbolAt(Dwarf_Addr address) {
    if (symbols.empty()) indexSymbols();
    auto after = symbols.upper_bound(address);
    if (after == symbols.begin()) return "";
    const auto& [start, symbol] = *--after;
    if (address - start >= symbol.size) return "";
    const std::string_view name = symbol.name;
    return demangle(std::string(name.substr(0, name.find('@'))));
  }

  struct Symbol {
    const char* name;
    std::uint64_t size;
    std::pair<bool, std::size_t> rank;
  };

  std::map<Dwarf_Addr, Symbol> symbols;
  bool wantsLines = true;
  std::string searchPath;
  char* searchPathText = searchPath.data();
  Dwfl_Callbacks callbacks{nullptr, dwfl_standard_find_debuginfo, dwfl_offline_section_address,
                           &searchPathText};
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session{nullptr, dwfl_end};
  Dwfl_Module* module = nullptr;
  Dwarf_Addr bias = 0;
  bool indexed = false;
  CodeIndex units;
  std::map<const void*, CodeIndex> functions;  // by unit
  std::set<std::string> remarks;
  std::unordered_map<std::string_view, Dwarf_Addr> addressesByName;
  TailCalls tailCalls{[this](const std::string& name) { return unitDefining(name); }};
};

DebugInfo::DebugInfo(std::unique_ptr<State> state) : state_(std::move(state)) {}

DebugInfo::~DebugInfo() = default;

std::unique_ptr<DebugInfo> DebugInfo::open(const journal::Module& module, const fs::path& extraFolder) {
  unsetenv("DEBUGINFOD_URLS");  // libdw would ask those servers, and a compute node may wait minutes for them
  for (const fs::path& path : {fs::path(module.path), extraFolder / fs::path(module.path).filename()}) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
    auto state = std::make_unique<State>(extraFolder);
    // Every sample has such frames. Their lines help nobody, and take half a second to unpack.
    state->wantsLines = !support::isCLibrary(module.path) && !support::isMathLibrary(module.path);
    if (!state->load(path, -1) || !isSameBuild(module, state->module, file)) continue;
    if (const int copy = state->wantsLines ? state->unpackedCopy() : -1;
        copy >= 0 && !state->load(path, copy))
      continue;
    return std::unique_ptr<DebugInfo>(new DebugInfo(std::move(state)));
  }
  return nullptr;
}

bool DebugInfo::hasLines() const {
  return state_->wantsLines && dwfl_module_getdwarf(state_->module, &state_->bias) != nullptr;
}

std::vector<std::string> DebugInfo::remarks() const {
  return {state_->remarks.begin(), state_->remarks.end()};
}

std::vector<Frame> DebugInfo::describeTailCall(std::uint64_t returnAddress, const std::string& function) {
  state_->indexUnits();
  const Dwarf_Addr address = returnAddress - state_->bias;
  const auto unit = state_->units.find(address - 1);
  const auto caller = unit ? state_->functionAt(*unit, address - 1) : std::nullopt;
  std::vector<Frame> frames;
  std::set<std::pair<std::string, int>> places;
  std::set<std::string> names;
  if (unit && caller) {
    for (const Dwarf_Addr jump :
         state_->tailCalls.find(state_->wholeUnit(*unit), *caller, address, function)) {
      frames = describe(jump + state_->bias);
      places.emplace(frames[0].file, frames[0].line);
      names.insert(frames[0].symbol);
    }
  }
  if (places.size() == 1) return frames;
  if (names.empty()) {
    std::string callee = state_->symbolAt(targetOfCall(state_->module, returnAddress));
    if (callee.empty() && unit)
      callee = demangle(state_->tailCalls.calleeAt(state_->wholeUnit(*unit), address));
    if (callee.empty() || isMpisName(callee)) return {};
    names.insert(callee);
  }
  if (unit)
    state_->remarks.insert(
        "has MPI calls that the compiler made jumps, whose sites have a function and no line; "
        "-fno-optimize-sibling-calls keeps them");
  std::vector<std::string> few(names.begin(), names.end());
  if (few.size() > 3) (few.resize(3), few.emplace_back("..."));
  return {{.symbol = support::joined(few, "|"), .file = places.empty() ? "" : places.begin()->first}};
}

std::map<std::uint64_t, int> DebugInfo::correctLines(const std::vector<Call>& calls) {
  LostLines lost;
  state_->indexUnits();
  for (const auto& [returnAddress, function] : calls) {
    const Dwarf_Addr address = returnAddress - 1 - state_->bias;
    const auto unit = state_->units.find(address);
    if (!unit || !isFortran(state_->wholeUnit(*unit))) continue;
    if (const auto procedure = state_->functionAt(*unit, address))
      lost.add({returnAddress, function, *unit, inlineChain(*procedure, address).back(), address,
                placeOfAddress(*unit, address)});
  }
  std::map<std::uint64_t, int> lines = lost.trueLines();
  if (std::ranges::any_of(lines, [](const auto& entry) { return entry.second == 0; }))
    state_->remarks.insert(
        "has Fortran calls to which the compiler gave no line, and the source did not tell "
        "it, so their sites have only a procedure");
  return lines;
}

std::vector<Frame> DebugInfo::describe(std::uint64_t returnAddress) {
  const Dwarf_Addr inCall = returnAddress - 1;  // the next instruction may belong to another line
  state_->indexUnits();
  const Dwarf_Addr address = inCall - state_->bias;
  Dwarf_Addr bias = 0;
  std::vector<Frame> frames(1);
  if (const auto unit = state_->units.find(address)) {
    frames[0] = placeOfAddress(*unit, address);
    const auto function = state_->functionAt(*unit, address);
    for (auto chain = function ? inlineChain(*function, address) : std::vector<Dwarf_Die>{}; !chain.empty();
         chain.pop_back()) {
      frames.back().symbol = nameOf(chain.back());
      if (chain.size() > 1) frames.push_back(placeOfInlining(*unit, chain.back()));
    }
  }
  if (frames.back().symbol.empty()) frames.back().symbol = state_->symbolAt(inCall);
  if (frames.back().symbol.empty())
    frames.back().entry = entryOfFunction(dwfl_module_getelf(state_->module, &bias), inCall);
  return frames;
}

}  // namespace mpitap::trace
