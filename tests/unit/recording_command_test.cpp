#include <gtest/gtest.h>

#include "support/in_job/command_line.h"

namespace mpitap::recorder {
namespace {

using Words = std::vector<std::string>;

TEST(CommandLine, KeepsOnlyTheNamesOfTheProgramAndItsScript) {
  const std::vector<std::pair<Words, Words>> cases{
      {{"./solver", "secret.py"}, {"./solver"}},
      {{"/bin/python3", "-u", "-W", "ignore", "-Xdev", "a.py", "secret"}, {"/bin/python3", "a.py"}},
      {{"python", "-m", "mpi4py", "a.py", "secret"}, {"python", "a.py"}},
      {{"python", "-m", "mpi4py.futures", "-msolver", "secret"}, {"python", "-m", "solver"}},
      {{"python", "-uc", "secret", "secret"}, {"python"}},
      {{"python", "-", "secret"}, {"python"}},
      {{"python", "-W"}, {"python"}},
      {{"julia", "-t", "4", "a.jl", "secret.jl"}, {"julia", "a.jl"}},
      {{"julia", "-e", "secret.jl"}, {"julia"}},
      {{}, {}}};
  for (const auto& [command, kept] : cases) EXPECT_EQ(support::withoutArguments(command), kept);
}

}  // namespace
}  // namespace mpitap::recorder
