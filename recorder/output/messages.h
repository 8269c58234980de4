// What mpitap says on the job's stderr.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mpitap::recorder {

constexpr const char* kFailureTopic = "said.failure";  // `mpitap finish` looks for its marker

constexpr std::string_view kMarkerPrefix = "mpitap-said-";  // of markers in the temporary folder

// Tells one open file from another. All of it is 0 for a descriptor that is closed.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  static FileIdentity of(int descriptor);
  bool operator==(const FileIdentity&) const = default;
};

// A job may start without stderr, or close it, and one of its data files then gets that descriptor. So from
// now on mpitap speaks only into the stderr that the process started with, or into what is plainly a log.
// Under a site that wants no messages, it does not speak at all.
void prepareMessages(FileIdentity original);
bool maySpeak();

// Prints "mpitap: TEXT".
void say(const std::string& text);

// Prints it unless a rank of this job has spoken on the topic. A marker in the journal's folder elects the
// speaker for the job; where there can be none, a marker in the temporary folder elects one per host.
void sayOnce(const std::string& topic, const std::string& text, const std::string& journalFolder = {});

// How to type `program`, the path of the mpitap command, which a user who only preloads may not have on PATH.
std::string commandName(const std::string& program);

// Tells the `mpitap run` that started the job that there is no need to say that MPI was never used.
void markMpiSeen();

}  // namespace mpitap::recorder
