#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "support/in_job/escape.h"
#include "writers/colors.h"

namespace mpitap::writers {
namespace {

TEST(Colors, AnExactEntryIsFoundInAnyCaseAndWithEitherPrefix) {
  for (const char* state : {"MPI_Irecv", "PMPI_Irecv", "mpi_irecv", "IRECV"}) {
    EXPECT_EQ(colorOf(state), (Color{1, 0.52, 0.52})) << state;
  }
  EXPECT_EQ(colorOf("computing").hex(), "#00ffff");
  EXPECT_EQ(colorOf("MPI_Win_lock_all").hex(), "#ff00cc");
}

TEST(Colors, TheLongestRunOfWordsWinsAndThenTheLeftmost) {
  const std::vector<std::pair<const char*, const char*>> entries{
      {"MPI_Reduce_scatter", "reducescatter"},
      {"MPI_Ireduce_scatter_block", "reducescatter"},
      {"MPI_Iallgatherv", "allgatherv"},
      {"MPI_Send_init", "send"},
      {"MPI_Psend_init", "send"},
      {"MPI_Issend", "send"},
      {"MPI_Isend_c", "isend"},
      {"MPI_Imrecv", "recv"},
      {"MPI_Isendrecv_replace", "sendrecv"},
      {"MPI_Neighbor_alltoallv_init", "alltoallv"},
      {"MPI_File_read_at_all", "file_read"},
      {"MPI_Init_thread", "init"}};
  for (const auto& [state, entry] : entries) EXPECT_EQ(colorOf(state), colorOf(entry)) << state;
}

TEST(Colors, APartOfAWordIsNoMatch) {
  for (const char* state : {"MPI_Initialized", "MPI_Testall", "MPI_Comm_rank", "MPI_Alltoallw", ""}) {
    EXPECT_EQ(colorOf(state), (Color{0.5, 0.5, 0.5})) << state;
  }
}

TEST(Text, OnlyWhatIsNotPrintableUtf8IsEscaped) {
  EXPECT_EQ(support::legible("é 日本 😀 \"\\"), "é 日本 😀 \"\\");
  EXPECT_EQ(support::legible("a\nb\x1b"), R"(a\x0ab\x1b)");
  EXPECT_EQ(support::legible("a\nb\x1b", "\n"), "a\nb\\x1b");
  // Cut short, overlong, a surrogate, and a control character of two bytes.
  EXPECT_EQ(support::legible("\xe6\x97 \xc0\xaf \xed\xa0\x80 \xc2\x9b"),
            R"(\xe6\x97 \xc0\xaf \xed\xa0\x80 \xc2\x9b)");
}

TEST(Text, AShellWordIsQuotedOnlyIfItMustBe) {
  EXPECT_EQ(support::shellWord("/a/mpitap-trace.1"), "/a/mpitap-trace.1");
  EXPECT_EQ(support::shellWord(""), "''");
  EXPECT_EQ(support::shellWord("it's $a"), R"('it'\''s $a')");
  EXPECT_EQ(support::shellWord("a'\n\\"), R"($'a\'\x0a\\')");
}

}  // namespace
}  // namespace mpitap::writers
