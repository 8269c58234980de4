#include "writers/dot/dot.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "support/in_job/escape.h"
#include "support/outside_job/output_file.h"
#include "support/outside_job/staging.h"
#include "writers/colors.h"
#include "writers/dot/graph.h"

namespace mpitap::writers {
namespace {
using namespace trace;
using Dependence = CallGraph::Dependence;
using Node = CallGraph::Node;
using Edge = CallGraph::Edge;

constexpr std::string_view kDotSignature = "digraph mpitap";
constexpr std::string_view kCritical = R"(, class="critical", color="#e60000", penwidth=4)";

// Which of a graph's nodes and edges are on the critical path.
class PathMarks {
 public:
  // Adds an edge wherever the path crosses between two calls that have none.
  PathMarks(CallGraph& graph, const std::vector<PathSegment>& path) : graph_(graph) {
    for (const PathSegment& segment : path) segments_[segment.location].push_back(segment);
    for (std::size_t node = 0; node < graph.nodes.size(); ++node)
      calls_[graph.nodes[node].location].push_back(node);
    for (std::size_t next = 1; next < path.size(); ++next) {
      const auto cause = callAt(path[next - 1].location, path[next].begin);
      const auto waiter = callAt(path[next].location, path[next].begin);
      if (cause && waiter && cause != waiter) crossings_.emplace(*cause, *waiter);
    }
    std::set<std::pair<std::size_t, std::size_t>> undrawn = crossings_;
    for (const Edge& edge : graph.edges) {
      if (edge.kind == Dependence::Message) undrawn.erase({edge.from, edge.to});
    }
    for (const auto& [cause, waiter] : undrawn) graph.edges.push_back({cause, waiter, Dependence::Wait});
  }

  bool has(const Node& node) const { return touches(node.location, node.entered, node.left); }

  bool has(const Edge& edge) const {
    if (edge.kind == Dependence::Collective) return false;
    if (edge.kind != Dependence::ProgramOrder) return crossings_.contains({edge.from, edge.to});
    const Node& next = graph_.nodes[edge.to];
    return touches(next.location, next.entered - 1, next.entered - 1) && has(graph_.nodes[edge.from]) &&
           has(next);
  }

 private:
  bool touches(LocationId location, Time begin, Time end) const {
    const auto found = segments_.find(location);
    if (found == segments_.end()) return false;
    const auto segment = std::ranges::lower_bound(found->second, begin, {}, &PathSegment::end);
    return segment != found->second.end() && segment->begin <= end;
  }

  // The latest call to have begun by then.
  std::optional<std::size_t> callAt(LocationId location, Time time) {
    const std::vector<std::size_t>& calls = calls_[location];
    const auto after = std::ranges::upper_bound(calls, time, {},
                                                [&](std::size_t node) { return graph_.nodes[node].entered; });
    return after == calls.begin() ? std::nullopt : std::optional(*std::prev(after));
  }

  const CallGraph& graph_;
  std::map<LocationId, std::vector<PathSegment>> segments_;
  std::map<LocationId, std::vector<std::size_t>> calls_;
  std::set<std::pair<std::size_t, std::size_t>> crossings_;
};

// Graphviz gives a meaning to backslashes and to entities in labels, and limits a string's length.
std::string escaped(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return absl::StrReplaceAll(
      support::legible(text.substr(0, kLongest), "\n") + (text.size() > kLongest ? "..." : ""),
      {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"&", "&amp;"}});
}

std::string labelOf(const Job& job, const Node& node) {
  const Location& location = job.locations[node.location];
  std::vector<std::string> lines{job.functionOf(node.site), fmt::format("rank {}", location.rank)};
  if (node.calls > 1) lines[0] += fmt::format(" x {}", node.calls);
  if (location.thread > 0) lines[1] += fmt::format(", thread {}", location.thread);
  lines[1] += ", " + (node.unfinished ? "unfinished"
                                      : absl::FormatDuration(absl::Nanoseconds(node.left - node.entered)));
  if (const std::vector<std::uint32_t>& frames = job.sites[node.site].frames; !frames.empty()) {
    const Frame& frame = job.frames[frames.front()];
    lines.push_back(
        frame.file.empty()
            ? frame.symbol.substr(0, frame.symbol.find('('))
            : fmt::format("{}:{}", std::filesystem::path(frame.file).filename().string(), frame.line));
  }
  lines.push_back(node.object);
  std::erase(lines, "");
  std::ranges::transform(lines, lines.begin(), escaped);
  return fmt::format("{}", fmt::join(lines, "\\n"));
}

std::string statementOf(const Job& job, const CallGraph& graph, std::size_t index, bool critical) {
  const Node& node = graph.nodes[index];
  const Color fill = colorOf(job.functionOf(node.site));
  const bool dark = 0.3 * fill.red + 0.6 * fill.green + 0.1 * fill.blue < 0.45;
  return fmt::format("    n{} [label=\"{}\", fillcolor=\"{}\", group=l{}{}{}];\n", index, labelOf(job, node),
                     fill.hex(), node.location, dark ? ", fontcolor=white" : "", critical ? kCritical : "");
}

std::string attributesOf(const Edge& edge) {
  switch (edge.kind) {
    case Dependence::ProgramOrder: return "weight=10";
    case Dependence::Message: return fmt::format("style=dashed, label=\"{} B\"", edge.bytes);
    case Dependence::Collective: return "style=dotted, dir=none, constraint=false";
    case Dependence::Wait: break;
  }
  return "style=dotted, constraint=false";
}

}  // namespace

void writeDot(const Job& job, const std::filesystem::path& file, const DotOptions& options,
              const FindCriticalPath& findCriticalPath) {
  support::requireOursOrAbsent(file, kDotSignature);
  CallGraph graph = readCallGraph(job, options);
  const PathMarks path(graph, findCriticalPath(graph.nodes.front().entered,
                                               std::ranges::max(graph.nodes, {}, &Node::left).left));
  std::map<std::uint64_t, std::string> clusters;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    clusters[node.stretch] += statementOf(job, graph, index, path.has(node));
  }

  const support::Staging staging(file);
  support::OutputFile out(staging.draft());
  out.write(kDotSignature);
  out.write(
      " {\n  rankdir=LR;\n  newrank=true;\n  node [shape=box, style=filled, fontname=Helvetica, "
      "fontsize=10];\n"
      "  edge [fontname=Helvetica, fontsize=9];\n");
  for (const auto& [stretch, statements] : clusters) {
    out.write(fmt::format("  subgraph cluster_{0} {{\n    label=\"stretch {0}\";\n    color=grey;\n{1}  }}\n",
                          stretch, statements));
  }
  for (const Edge& edge : graph.edges) {
    out.write(fmt::format("  n{} -> n{} [{}{}];\n", edge.from, edge.to, attributesOf(edge),
                          path.has(edge) ? kCritical : ""));
  }
  out.write("}\n");
  out.close();
  staging.publish();
}

}  // namespace mpitap::writers
