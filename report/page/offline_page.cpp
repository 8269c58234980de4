// The page that needs nothing else. It holds the answers that `mpitap view` would give for the whole run, for
// the places that its links lead to, and for as many single calls as fit.
#include <absl/container/flat_hash_set.h>

#include "analysis/detail/shared_detail.h"
#include "report/page/answers.h"
#include "report/page/culprits.h"
#include "report/page/page.h"
#include "report/page/summary.h"
#include "report/views.h"

namespace mpitap::report {
namespace {

constexpr std::size_t kLargestPage = 10'000'000;

struct LoneCall {
  LocationId location;
  Span span;
};

class OfflinePage {
 public:
  // Every part gets `thrift` times less than at first.
  OfflinePage(const Results& report, const SharedDetail& detail, const SourceFiles& sources,
              std::size_t thrift)
      : report_(report),
        detail_(detail),
        thrift_(thrift),
        sources_(sources),
        glossary_(report, sources, atMost(1'000'000)),
        summary_(summarise(report, std::max(atMost(24'000), kMostDrawnRows), glossary_)),
        roomForCalls_(atMost(4'000'000)) {}

  std::string text() && {
    constexpr std::size_t kCulpritRows = 32;
    const bool many = summary_.rows.size() > kMostDrawnRows;
    const std::vector<LocationId> drawn =
        many ? firstRowsAndCulprits(report_, kMostDrawnRows - kCulpritRows, kCulpritRows) : summary_.rows;
    std::vector<LoneCall> ofRun;
    const bool exact = addPicture({summary_.timeline, drawn, atMost(64'000), atMost(16'000)}, ofRun);
    if (many) addPicture({summary_.timeline, summary_.rows, atMost(64'000), 0, atMost(1'200'000)}, ofRun);

    std::vector<LoneCall> linked;
    for (const Instance& call : summary_.stuck) linked.push_back({call.location, call.span});
    for (const Link& link : summary_.links) {
      const Instance& call = link.instance;
      if (call.kind == Instance::Kind::Call) linked.push_back({call.location, {call.instant, call.instant}});
    }
    addCalls(linked, 4'000);
    if (many || !exact) addExcerpts();
    std::ranges::stable_sort(ofRun, std::greater(), [](const LoneCall& call) { return call.span.length(); });
    addCalls(ofRun, 48'000);

    Json data = std::move(summary_.json);
    data["pictures"] = std::move(pictures_);
    data["calls"] = std::move(calls_);
    data["glossary"] = glossary_.json();
    if (std::string words = sources_.takenWords(); !words.empty())
      data["caveats"].push_back(std::move(words));
    return pageOf(kPageMarkup, kPageScript, data, Connects::Never);
  }

 private:
  std::size_t atMost(std::size_t atFirst) const { return atFirst / thrift_; }

  // Returns whether no calls were merged.
  bool addPicture(const PictureRequest& request, std::vector<LoneCall>& lone) {
    const std::vector<PictureRow> rows = detail_.picture(request);
    pictures_.push_back(pictureJson(report_, request.window, rows, glossary_));
    bool exact = true;
    for (const PictureRow& row : rows) {
      for (const Block& block : row.layers.front()) {
        exact &= !block.merged;
        if (!block.merged) lone.push_back({row.location, block.span()});
      }
    }
    return exact;
  }

  void addExcerpts() {
    constexpr std::size_t kBlocksOfRow = 40;
    std::vector<LoneCall> lone;
    std::size_t rows = 0;
    for (const Link& link : summary_.links) {
      if ((rows += link.rows.size()) > atMost(600)) break;
      const std::size_t blocks = kBlocksOfRow * link.rows.size();
      addPicture({link.window, link.rows, blocks, blocks / 2}, lone);
    }
    addCalls(lone, 8'000);
  }

  // A few at a time, as nobody knows beforehand how many will fit.
  void addCalls(std::span<const LoneCall> wanted, std::size_t most) {
    constexpr std::size_t kMostOperations = 64;
    constexpr std::size_t kAtOnce = 4096;
    wanted = wanted.first(std::min(wanted.size(), atMost(most)));
    for (std::size_t done = 0; done < wanted.size() && roomForCalls_ > 0; done += kAtOnce) {
      std::map<LocationId, std::vector<Time>> instants;
      for (const LoneCall& call : wanted.subspan(done, std::min(kAtOnce, wanted.size() - done)))
        instants[call.location].push_back(call.span.begin);
      for (const WholeCall& call : detail_.calls(instants, kMostOperations)) {
        if (roomForCalls_ == 0 || !added_.emplace(call.location, call.record.enter, call.record.depth).second)
          continue;
        calls_.push_back(wholeCallJson(report_, call, glossary_));
        roomForCalls_ -= std::min(roomForCalls_, dump(calls_.back()).size());
      }
    }
  }

  const Results& report_;
  const SharedDetail& detail_;
  std::size_t thrift_;
  const SourceFiles& sources_;
  Glossary glossary_;
  Summary summary_;
  std::size_t roomForCalls_;
  Json pictures_ = Json::array();
  Json calls_ = Json::array();
  absl::flat_hash_set<std::tuple<LocationId, Time, std::uint16_t>> added_;
};

}  // namespace

MadePage offlinePage(const Results& report, const SourceFolders& sourceFolders) {
  constexpr std::size_t kMostThrift = 1024;
  const SharedDetail detail(report.scope.job, *report.detail);
  if (!report.scope.job.processGroup().leads()) {
    detail.answerLeader();
    return {};
  }
  MadePage page;
  for (std::size_t thrift = 1;
       page.text.empty() || (page.text.size() >= kLargestPage && thrift <= kMostThrift); thrift *= 2) {
    const SourceFiles sources(report.scope.job, sourceFolders);
    page.text = OfflinePage(report, detail, sources, thrift).text();
    page.remarks = {sources.takenWords(), sources.leftOutWords()};
  }
  std::erase(page.remarks, "");
  detail.dismiss();
  return page;
}

}  // namespace mpitap::report
