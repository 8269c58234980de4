#include "report/page/page.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "report/views.h"

namespace mpitap::report {
namespace {

// Inside a script element, only '<' can end the text or change how it is parsed.
std::string embeddable(const Json& value) { return absl::StrReplaceAll(dump(value), {{"<", "\\u003c"}}); }

}  // namespace

void requirePages() {
  if (kPlottingLibrary.empty())
    throw std::runtime_error(
        "this build cannot make pages, since d3.min.js was not found: install node-d3 or pass CMake "
        "-DMPITAP_D3=/path/to/d3.min.js, and build again");
}

Json tableJson(const Table& table) {
  constexpr std::size_t kTableBytes = 120'000;
  Json rows = Json::array();
  std::size_t bytes = 0;
  for (const std::vector<Cell>& row : table.rows) {
    Json cells = Json::array();
    for (const Cell& cell : row)
      cells.push_back(cell.number ? Json::array({cell.text, *cell.number}) : Json::array({cell.text}));
    bytes += embeddable(cells).size();
    if (bytes > kTableBytes) break;
    rows.push_back(std::move(cells));
  }
  return {{"title", table.title},
          {"columns", table.columns},
          {"order", table.order ? Json{table.order->column, table.order->descending} : Json()},
          {"remark", table.remark},
          {"leftOut", table.leftOut + table.rows.size() - rows.size()},
          {"rows", rows}};
}

std::string pageOf(std::string_view markup, std::string_view script, const Json& data, Connects connects) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
{}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:{}">
<link rel="icon" href="data:,">
{}<style>
{}</style>
<script id="data" type="application/json">{}</script>
<script>
{}
</script>
<script>
{}</script>
</html>
)",
                     kPageSignature, connects == Connects::Never ? "" : "; connect-src 'self'", markup,
                     kPageStyle, embeddable(data), kPlottingLibrary, script);
}

}  // namespace mpitap::report
