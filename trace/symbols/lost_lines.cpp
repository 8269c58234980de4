#include "trace/symbols/lost_lines.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

namespace mpitap::trace {
namespace {

struct LineRow {
  Dwarf_Addr address;
  int line;
};

// Those of one source file, in the order of their addresses.
std::vector<LineRow> lineRowsOf(Dwarf_Die unit, const std::string& file) {
  Dwarf_Lines* table = nullptr;
  std::size_t count = 0;
  dwarf_getsrclines(&unit, &table, &count);
  const std::string name = std::filesystem::path(file).filename();
  std::vector<LineRow> rows;
  for (std::size_t index = 0; index < count; ++index) {
    Dwarf_Line* const entry = dwarf_onesrcline(table, index);
    const char* const source = dwarf_linesrc(entry, nullptr, nullptr);
    LineRow row{};
    if (dwarf_lineaddr(entry, &row.address) == 0 && dwarf_lineno(entry, &row.line) == 0 &&
        source != nullptr && std::string_view(source).ends_with(name))
      rows.push_back(row);
  }
  return rows;
}

}  // namespace

const FortranSource& LostLines::sourceOf(const std::string& path) {
  const auto [source, isNew] = sources_.try_emplace(path);
  std::error_code error;
  if (isNew && std::filesystem::is_regular_file(path, error)) source->second = FortranSource(path);
  return source->second;
}

void LostLines::add(Call call) {
  int first = 0;
  dwarf_decl_line(&call.procedure, &first);
  const char* const home = dwarf_decl_file(&call.procedure);
  // A call in an included file has lines of that file.
  if (home != nullptr &&
      std::filesystem::path(home).filename() != std::filesystem::path(call.place.file).filename())
    return;
  const FortranSource& source = sourceOf(call.place.file);
  int end = source.endOfProcedure(first);
  if (call.place.line > first && call.place.line < end) return;

  std::vector<LineRow> rows = lineRowsOf(call.unit, call.place.file);
  std::set<int> withCode;
  for (const LineRow& row : rows) withCode.insert(row.line);
  std::erase_if(rows, [&](const LineRow& row) { return dwarf_haspc(&call.procedure, row.address) != 1; });
  if (end == 0 && !rows.empty()) end = std::ranges::max(rows, {}, &LineRow::line).line;
  if (call.place.line > first && call.place.line < end) return;

  LineRow before{0, first};
  int after = end;
  for (const LineRow& row : rows) {
    if (row.line <= first || row.line >= end) continue;
    if (row.address <= call.address) before = row;
    if (row.address > call.address && after == end && row.line > before.line) after = row.line;
  }
  Run& run = runs_[{call.procedure.addr, before.address, call.function}];
  run.lines = source.lostCallsOf(call.function, first, end, withCode);
  if (run.lines.size() > 1) run.lines = source.lostCallsOf(call.function, before.line, after + 1, withCode);
  // A source that has been edited since the build has blanks or comments on lines with code.
  if (std::ranges::any_of(rows, [&](const LineRow& row) { return source.isBlank(row.line); }))
    run.lines.clear();
  run.returnAddresses.insert(call.returnAddress);
}

std::map<std::uint64_t, int> LostLines::trueLines() const {
  std::map<std::uint64_t, int> lines;
  for (const auto& [key, run] : runs_) {
    const bool inOrder = run.lines.size() == run.returnAddresses.size();
    std::size_t place = 0;
    for (const std::uint64_t address : run.returnAddresses)
      lines[address] = inOrder || run.lines.size() == 1 ? run.lines[inOrder ? place++ : 0] : 0;
  }
  return lines;
}

}  // namespace mpitap::trace
