#include "analysis/frame_filter.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace mpitap::analysis {
namespace {

bool fitsPattern(const std::string& pattern, const std::string& text, int flags = 0) {
  return fnmatch(pattern.c_str(), text.c_str(), flags) == 0;
}

bool inLibrary(const trace::Frame& frame, const std::string& library) {
  const std::string name = fileName(library);
  return !name.empty() && !frame.module.empty() &&
         fitsPattern('*' + name + '*', fileName(frame.module), FNM_CASEFOLD);
}

// By the end of its path, with or without the extension; or by a folder that holds it.
bool inSourceFile(const trace::Frame& frame, std::string file) {
  if (file.starts_with("./")) file.erase(0, 2);
  if (frame.file.empty() || file.empty()) return false;
  const std::string path = '/' + frame.file;
  const std::string pattern = file.starts_with('/') ? '*' + file : "*/" + file;
  if (file.ends_with('/')) return fitsPattern(pattern + '*', path);
  const std::size_t dot = path.rfind('.');
  return fitsPattern(pattern, path) ||
         (dot != std::string::npos && dot > path.rfind('/') && fitsPattern(pattern, path.substr(0, dot)));
}

// By its name, or that of a class, namespace or module around it. Fortran's names have no case, and the
// linker's end in an underscore.
bool inFunction(const trace::Frame& frame, const std::string& function) {
  if (frame.symbol.empty() || function.empty()) return false;
  if (frame.symbol == function) return true;
  const std::string scoped = "::" + bareName(frame.symbol) + "::";
  const std::string pattern = "*::" + bareName(function);
  return fitsPattern(pattern + "::*", scoped, FNM_CASEFOLD) ||
         fitsPattern(pattern + "_::", scoped, FNM_CASEFOLD);
}

bool inBlacs(const trace::Frame& frame) {
  // Where BLACS is linked statically, only its routines' names tell it from the program.
  static constexpr std::array kRoutines{"BI_*",
                                        "Cblacs_*",
                                        "blacs_*_",
                                        "C[isdcz][gt][er][srb][dvsr]2d",
                                        "[isdcz][gt][er][srb][dvsr]2d_",
                                        "C[isdcz]g[sa][um][mxn]2d",
                                        "[isdcz]g[sa][um][mxn]2d_"};
  return inLibrary(frame, "blacs") || inLibrary(frame, "libscalapack") || inLibrary(frame, "mkl_scalapack") ||
         std::ranges::any_of(kRoutines,
                             [&](const char* name) { return fnmatch(name, frame.symbol.c_str(), 0) == 0; });
}

// These are mostly headers, so their code lies in the program's own file.
bool inCppInterface(const trace::Frame& frame) {
  static constexpr std::array kFolders{"/ompi/mpi/cxx/", "/boost/mpi/", "/include/mpl/", "/include/kamping/"};
  static constexpr std::array kNamespaces{"boost::mpi::", "mpl::", "kamping::"};
  const std::string name = bareName(frame.symbol);
  // A program may have a namespace MPI of its own, which only its source file tells apart.
  if (frame.file.empty() && (name.starts_with("MPI::") || name.starts_with("PMPI::"))) return true;
  return frame.file.ends_with("/mpicxx.h") || inLibrary(frame, "libboost_mpi") ||
         std::ranges::any_of(kFolders,
                             [&](const char* part) { return absl::StrContains(frame.file, part); }) ||
         std::ranges::any_of(kNamespaces, [&](const char* start) { return name.starts_with(start); });
}

// The length of the name of an operator, such as "operator<<" or "operator()", that `text` starts with.
std::size_t operatorLength(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord) || text.size() == kWord.size()) return 0;
  if (absl::ascii_isalnum(text[kWord.size()]) || text[kWord.size()] == '_') return 0;
  if (text[kWord.size()] == ' ') return std::min(text.find('('), text.size());
  if (text.substr(kWord.size()).starts_with("()")) return kWord.size() + 2;
  return std::min(text.find_first_of("( ", kWord.size()), text.size());
}

}  // namespace

bool FrameFilter::passesOver(const trace::Frame& frame) const {
  return inBlacs(frame) || inCppInterface(frame) || isSkipped(frame);
}

bool FrameFilter::isSkipped(const trace::Frame& frame) const {
  return std::ranges::any_of(skipped_, [&](const std::string& word) { return names(word, frame); });
}

bool FrameFilter::names(std::string_view word, const trace::Frame& frame) {
  const std::size_t colon = word.find(':');
  if (colon != std::string_view::npos && !word.substr(colon).starts_with("::")) {
    const std::string_view kind = word.substr(0, colon);
    const std::string name(word.substr(colon + 1));
    if (kind == "library") return inLibrary(frame, name);
    if (kind == "file") return inSourceFile(frame, name);
    if (kind == "function") return inFunction(frame, name);
  }
  const std::string name(word);
  return inLibrary(frame, name) || inSourceFile(frame, name) || inFunction(frame, name);
}

std::string bareName(std::string_view symbol) {
  std::string text =
      absl::StrReplaceAll(std::string(symbol), {{"(anonymous namespace)::", ""}, {"[abi:cxx11]", ""}});
  if (text.starts_with('<') || absl::StrContains(text, ".<")) return text;  // Python's <module> and <locals>
  std::string name;
  int depth = 0;
  bool qualifiers = false;  // what follows the parameters: " const", " [clone .cold]"
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool startsName = depth == 0 && (name.empty() || name.back() == ':');
    if (const std::size_t length = startsName ? operatorLength(std::string_view(text).substr(at)) : 0) {
      name += text.substr(at, length);
      at += length - 1;
    } else if (letter == '<' || letter == '(') {
      ++depth;
    } else if (depth > 0) {
      depth -= letter == '>' || letter == ')' ? 1 : 0;
      if (depth == 0) qualifiers = letter == ')' && !name.ends_with("decltype");
    } else if (letter == ' ' && !qualifiers) {
      if (text.find_first_of("<(", at) != at + 1) name.clear();  // it was the return type
    } else if (!qualifiers || letter == ':' || letter == '#') {  // a lambda in a function goes on
      qualifiers = false;
      name += letter;
    }
  }
  return name;
}

std::string fileName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace mpitap::analysis
