#include "recorder/output/messages.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>

#include "journal/format/format.h"
#include "journal/write/own_descriptor.h"
#include "recorder/output/job_key.h"
#include "recorder/settings.h"
#include "support/in_job/escape.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {
namespace {

enum class Marker { Made, Found, Impossible };

Marker mark(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (file >= 0) close(file);
  // mknod needs no descriptor, but not every file system has it.
  if (file >= 0 || (errno == EMFILE && mknod(path.c_str(), S_IFREG | 0644, 0) == 0)) return Marker::Made;
  return errno == EEXIST ? Marker::Found : Marker::Impossible;
}

std::string digest(const std::string& text) {
  return std::to_string(journal::hashBytes(std::as_bytes(std::span{text})));
}

std::optional<FileIdentity> originalStderr;
bool isQuiet = false;

}  // namespace

FileIdentity FileIdentity::of(int descriptor) {
  const auto status = journal::statusOf(descriptor);
  return status ? FileIdentity{status->device, status->inode} : FileIdentity{};
}

void prepareMessages(FileIdentity original) {
  originalStderr = original;
  isQuiet = sitePolicy().isQuiet;
}

bool maySpeak() {
  const FileIdentity present = FileIdentity::of(STDERR_FILENO);
  if (isQuiet || present == FileIdentity{}) return false;
  if (present == originalStderr.value_or(present) || present == FileIdentity::of(STDOUT_FILENO)) return true;
  return *originalStderr != FileIdentity{} && (fcntl(STDERR_FILENO, F_GETFL) & O_APPEND) != 0;
}

void say(const std::string& text) {
  if (!maySpeak()) return;
  std::string line = "mpitap: " + text;
  for (char& letter : line) letter = static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
  line += '\n';

  // A stderr that is a broken pipe, or a file at its size limit, must not end the job.
  sigset_t raised;
  sigset_t before;
  sigemptyset(&raised);
  sigaddset(&raised, SIGPIPE);
  sigaddset(&raised, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &raised, &before);
  if (write(STDERR_FILENO, line.data(), line.size()) < 0 && (errno == EPIPE || errno == EFBIG)) {
    const timespec noWait{};
    sigtimedwait(&raised, nullptr, &noWait);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void sayOnce(const std::string& topic, const std::string& text, const std::string& journalFolder) {
  const Marker inFolder = journalFolder.empty() ? Marker::Impossible : mark(journalFolder + '/' + topic);
  if (inFolder == Marker::Found) return;
  // After a failure the folder may go away before the next rank looks.
  if (inFolder == Marker::Impossible || topic == kFailureTopic) {
    const std::string onHost = digest(support::hostName() + '\n' + jobKey().onThisHost + '\n' + topic);
    if (mark(support::temporaryFolder() + '/' + std::string(kMarkerPrefix) + onHost) == Marker::Found) return;
  }
  say(text);
}

std::string commandName(const std::string& program) {
  const std::string path = support::variable("PATH") + ':';
  for (std::size_t start = 0, end = 0; (end = path.find(':', start)) != std::string::npos; start = end + 1) {
    const std::string found = path.substr(start, end - start) + "/mpitap";
    if (access(found.c_str(), X_OK) != 0) continue;
    return support::realPath(found) == support::realPath(program) ? "mpitap" : support::shellWord(program);
  }
  return support::shellWord(program);
}

void markMpiSeen() {
  const std::string path = support::variable(recorder::kMpiSeenVariable);
  if (path.substr(path.rfind('/') + 1).starts_with(recorder::kMpiSeenPrefix)) unlink(path.c_str());
}

}  // namespace mpitap::recorder
