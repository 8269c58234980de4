#include "report/page/served_page.h"

#include "report/page/answers.h"
#include "report/page/page.h"
#include "report/page/summary.h"

namespace mpitap::report {
namespace {

constexpr std::size_t kGlossaryOfAnswer = 300'000;

std::string answerOf(const char* key, Json value, const Glossary& glossary) {
  Json answer{{"glossary", glossary.json()}};
  answer[key] = std::move(value);
  return dump(answer);
}

Json dataOfPage(const Results& report, const SourceFiles& sources) {
  Glossary glossary(report, sources, kGlossaryOfAnswer);
  Json data = summarise(report, SIZE_MAX / 2, glossary).json;
  data["glossary"] = glossary.json();
  return data;
}

}  // namespace

ServedPage::ServedPage(const Results& report, SourceFolders sourceFolders)
    : report_(report),
      sources_(report.scope.job, std::move(sourceFolders)),
      text_(pageOf(kPageMarkup, kPageScript, dataOfPage(report, sources_), Connects::ToItsServer)) {}

std::string ServedPage::picture(Span window, const std::vector<bool>& ranks, std::size_t columns) const {
  constexpr std::size_t kMostBlocks = 32'000;
  constexpr std::size_t kMostHeatCells = 500'000;
  const Scope& scope = report_.scope;
  PictureRequest request{{scope.start + window.begin, scope.start + window.end}};
  for (LocationId location = 0; location < scope.job.locations.size(); ++location) {
    const Rank rank = scope.job.locations[location].rank;
    if (ranks[rank] && scope.includes(rank)) request.rows.push_back(location);
  }
  const std::size_t cells = columns * request.rows.size();
  request.blocks = std::min(cells, kMostBlocks);
  request.arrows = std::max(columns, 8 * request.rows.size());
  if (request.rows.size() > kMostDrawnRows) request.heatCells = std::min(cells, kMostHeatCells);
  Glossary glossary(report_, sources_, kGlossaryOfAnswer);
  Json json =
      pictureJson(report_, request.window, takePicture(scope.job, *report_.detail, request), glossary);
  return answerOf("picture", std::move(json), glossary);
}

std::string ServedPage::call(LocationId location, Time instant) const {
  constexpr std::size_t kMostOperations = 2000;
  const Scope& scope = report_.scope;
  Glossary glossary(report_, sources_, kGlossaryOfAnswer);
  const std::vector<WholeCall> calls =
      callsAt(scope.job, *report_.detail, location, {scope.start + instant}, kMostOperations);
  Json json = calls.empty() ? Json() : wholeCallJson(report_, calls.front(), glossary);
  return answerOf("call", std::move(json), glossary);
}

}  // namespace mpitap::report
