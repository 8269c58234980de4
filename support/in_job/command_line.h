// What a trace tells of the command line. Arguments may hold passwords, and traces get sent around.
#pragma once

#include <string>
#include <vector>

namespace mpitap::support {

// The program, and the script if it is an interpreter's.
std::vector<std::string> withoutArguments(const std::vector<std::string>& command);

// What users call it: the name of the script's file or module, or else of the program's.
std::string programName(const std::vector<std::string>& command);

// Of this process. It leaves out a dynamic loader through which the program was started.
std::vector<std::string> ownCommand();

}  // namespace mpitap::support
