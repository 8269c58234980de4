#include "writers/paje/header.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <array>

#include "support/in_job/escape.h"
#include "trace/names.h"
#include "writers/colors.h"

namespace mpitap::writers::paje {
namespace {

struct Layout {
  Line line;
  const char* event;
  const char* fields;
};

// Size, Exact, Calls, File, Offset and Text are our own. Readers hold a variable in a float, hence Exact.
constexpr std::array kLayouts{
    Layout{Line::SetState, "SetState", "Time Type Container Value"},
    Layout{Line::PushState, "PushState", "Time Type Container Value"},
    Layout{Line::PopState, "PopState", "Time Type Container"},
    Layout{Line::StartLink, "StartLink", "Time Type Container Value StartContainer Key Size"},
    Layout{Line::EndLink, "EndLink", "Time Type Container Value EndContainer Key"},
    Layout{Line::SetVariable, "SetVariable", "Time Type Container Value Exact"},
    Layout{Line::DestroyContainer, "DestroyContainer", "Time Type Name"},
    Layout{Line::CreateContainer, "CreateContainer", "Time Alias Type Container Name"},
    Layout{Line::FoldEvent, "NewEvent", "Time Type Container Value Calls"},
    Layout{Line::FileEvent, "NewEvent", "Time Type Container Value File Offset Size"},
    Layout{Line::NoteEvent, "NewEvent", "Time Type Container Value Text"},
    Layout{Line::DefineContainerType, "DefineContainerType", "Alias Type Name"},
    Layout{Line::DefineStateType, "DefineStateType", "Alias Type Name"},
    Layout{Line::DefineVariableType, "DefineVariableType", "Alias Type Name Color"},
    Layout{Line::DefineEventType, "DefineEventType", "Alias Type Name"},
    Layout{Line::DefineLinkType, "DefineLinkType", "Alias Type StartContainerType EndContainerType Name"},
    Layout{Line::DefineValue, "DefineEntityValue", "Alias Type Name Color"},
};

constexpr Color kBlack{0, 0, 0};
constexpr Color kWhite{1, 1, 1};
// Phases take these in turn.
constexpr std::array<Color, 4> kPastels{{{0.7, 0.8, 1}, {1, 0.85, 0.6}, {0.7, 0.95, 0.7}, {0.95, 0.75, 0.9}}};

const char* typeOfField(Line line, absl::string_view name) {
  if (name == "Time") return "date";
  if (name == "Color") return "color";
  return name == "Value" && line == Line::SetVariable ? "double" : "string";
}

class Header {
 public:
  explicit Header(const trace::Job& job) : job_(job) {
    for (const Layout& layout : kLayouts) defineLayout(layout);
    put(Line::DefineContainerType, kRank.container, 0, "MPI");
    put(Line::DefineEventType, kNote, kRank.container, "mpitap");
    defineValue(0, kNote, "note", kBlack);
    defineCalls(kRank);
    defineLinks();
    if (job.locations.size() > job.processes.size()) {
      put(Line::DefineContainerType, kThread.container, kRank.container, "THREAD");
      defineCalls(kThread);
    }
    if (!job.phases.empty()) definePhases();
  }

  std::string text;

 private:
  void put(Line line, const auto&... fields) {
    text += std::to_string(static_cast<int>(line));
    ((text += fmt::format(" {}", fields)), ...);
    text += '\n';
  }

  static std::string fieldOf(const Color& color) {
    return fmt::format("\"{} {} {}\"", color.red, color.green, color.blue);
  }

  void defineValue(auto alias, char type, std::string_view name, const Color& color) {
    put(Line::DefineValue, alias, type, field(name), fieldOf(color));
  }

  void defineLayout(const Layout& layout) {
    text += fmt::format("%EventDef Paje{} {}\n", layout.event, static_cast<int>(layout.line));
    for (const absl::string_view name : absl::StrSplit(layout.fields, ' ')) {
      text += fmt::format("% {} {}\n", std::string(name), typeOfField(layout.line, name));
    }
    text += "%EndEventDef\n";
  }

  void defineCalls(const Kind& kind) {
    put(Line::DefineStateType, kind.state, kind.container, "MPI_STATE");
    defineValue(kComputing, kind.state, "computing", colorOf("computing"));
    defineValue(kNotRecorded, kind.state, "not recorded", kWhite);
    for (std::size_t id = 0; id < job_.functions.size(); ++id) {
      defineValue(id, kind.state, job_.functions[id], colorOf(job_.functions[id]));
    }
    for (std::size_t id = 0; id < job_.counters.size(); ++id) {
      put(Line::DefineVariableType, fmt::format("{}{}", kind.variable, id), kind.container,
          field(job_.counters[id]), fieldOf(kWhite));
    }
    put(Line::DefineEventType, kind.fold, kind.container, "MPI_FOLD");
    defineValue(0, kind.fold, "folded polls", kBlack);
    if (job_.files.empty()) return;
    put(Line::DefineEventType, kind.file, kind.container, "MPI_IO");
    for (std::size_t id = 0; id < trace::kAccessNames.size(); ++id)
      defineValue(id, kind.file, trace::kAccessNames[id], kBlack);
  }

  void defineLinks() {
    put(Line::DefineLinkType, kMessageLink, 0, kRank.container, kRank.container, "MPI_LINK");
    defineValue(0, kMessageLink, "PTP", kWhite);
    if (job_.windows.empty()) return;
    put(Line::DefineLinkType, kTransferLink, 0, kRank.container, kRank.container, "MPI_RMA");
    for (std::size_t id = 0; id < trace::kRmaNames.size(); ++id) {
      defineValue(id, kTransferLink, trace::kRmaNames[id], colorOf(trace::kRmaNames[id]));
    }
  }

  void definePhases() {
    put(Line::DefineContainerType, kPhases.container, kRank.container, "PHASES");
    put(Line::DefineStateType, kPhases.state, kPhases.container, "PHASE");
    for (std::size_t id = 0; id < job_.phases.size(); ++id) {
      defineValue(id, kPhases.state, job_.phases[id], kPastels[id % kPastels.size()]);
    }
  }

  const trace::Job& job_;
};

}  // namespace

std::string header(const trace::Job& job) { return Header(job).text; }

// The format has no escape for a quote, and no empty field.
std::string field(std::string_view text) {
  return '"' + (text.empty() ? " " : absl::StrReplaceAll(support::legible(text), {{"\"", "\\x22"}})) + '"';
}

}  // namespace mpitap::writers::paje
