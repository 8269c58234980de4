#include "report/page/answers.h"

#include "model/collectives.h"
#include "trace/names.h"

namespace mpitap::report {
namespace {

std::uint64_t pagesWhat(const Results& report, Layer layer, std::uint64_t what, Glossary& glossary) {
  if (layer == Layer::Calls) return glossary.site(static_cast<CallSiteId>(what));
  if (layer == Layer::Phases) return glossary.name(report.scope.job.phases[what]);
  if (layer < Layer::Samples) return what;
  return glossary.sample(what);
}

// Five numbers a block: the time since the last, its length, how much of that is empty, what it is, and how
// many calls are merged in it.
Json layerJson(const Results& report, Layer layer, const std::vector<Block>& blocks, Glossary& glossary) {
  Json::array_t numbers;
  numbers.reserve(5 * blocks.size());
  Time previous = report.scope.start;
  for (const Block& block : blocks) {
    numbers.emplace_back(block.begin - std::exchange(previous, block.end));
    numbers.emplace_back(block.end - block.begin);
    numbers.emplace_back(block.empty);
    numbers.emplace_back(pagesWhat(report, layer, block.what, glossary));
    numbers.emplace_back(block.merged ? std::max<std::uint64_t>(block.count, 1) : 0);
  }
  return numbers;
}

Json messageJson(const MessageRecord& message, Time origin) {
  return {message.from, message.to, message.sent - origin, message.received - message.sent, message.bytes};
}

// What it does, and to which communicator, window, file or counter.
std::pair<std::string, std::string> verbAndObject(const trace::Job& job, const OperationRecord& operation) {
  using enum OperationRecord::Kind;
  switch (operation.kind) {
    case Send: return {"send", trace::communicatorName(job, operation.object)};
    case Receive: return {"receive", trace::communicatorName(job, operation.object)};
    case Probe: return {"probe", trace::communicatorName(job, operation.object)};
    case Collective:
      return {model::kCollectives[operation.variety].name, trace::communicatorName(job, operation.object)};
    case Transfer: return {trace::kRmaNames[operation.variety], trace::windowName(job, operation.object)};
    case FileAccess: return {trace::kAccessNames[operation.variety], job.files[operation.object].path};
    default: return {"counter", job.counters[operation.object]};
  }
}

Json operationJson(const Results& report, const CallOperation& operation, Glossary& glossary) {
  const OperationRecord& record = operation.record;
  const auto [verb, object] = verbAndObject(report.scope.job, record);
  Json json{record.kind, record.part, record.state, glossary.name(verb), glossary.name(object),
            record.peer, record.tag,  record.place, record.bytes,        record.bytesReceived};
  if (operation.message) json.push_back(messageJson(*operation.message, record.entered));
  return json;
}

}  // namespace

Json pictureJson(const Results& report, Span window, const std::vector<PictureRow>& rows,
                 Glossary& glossary) {
  Json rowsJson = Json::array();
  Json arrows = Json::array();
  std::uint64_t messages = 0;
  for (const PictureRow& row : rows) {
    Json& json = rowsJson.emplace_back(Json{row.location, row.heat, row.resolutions.front()});
    for (std::size_t layer = 0; layer < kLayers; ++layer)
      json.push_back(layerJson(report, static_cast<Layer>(layer), row.layers[layer], glossary));
    const Time start = report.scope.start;
    json.push_back({row.betweenCalls.begin - start, row.betweenCalls.end - start, row.knownUntil - start});
    for (const MessageRecord& arrow : row.arrows) arrows.push_back(messageJson(arrow, start));
    messages += row.messages;
  }
  Json json{{"from", window.begin - report.scope.start},
            {"until", window.end - report.scope.start},
            {"messages", messages}};
  json["arrows"] = std::move(arrows);
  json["rows"] = std::move(rowsJson);
  return json;
}

Json wholeCallJson(const Results& report, const WholeCall& call, Glossary& glossary) {
  const CallRecord& record = call.record;
  Json operations = Json::array();
  for (const CallOperation& operation : call.operations)
    operations.push_back(operationJson(report, operation, glossary));
  Json waits = Json::array();
  for (const SingleWait& wait : call.waits) {
    if (wait.site != report.scope.sites.of(record.path)) continue;
    waits.push_back({wait.kind, wait.time(), wait.end - wait.begin, wait.cause, wait.causeTime - record.enter,
                     glossary.site(report.scope.sites.of(wait.causePath))});
  }
  return {call.location,
          record.enter - report.scope.start,
          record.leave - record.enter,
          glossary.path(record.path),
          record.folded,
          record.unfinished ? 1 : 0,
          std::move(operations),
          call.operationsLeftOut,
          std::move(waits)};
}

}  // namespace mpitap::report
