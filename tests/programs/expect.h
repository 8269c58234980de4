// Lets a program state its right trace beside each call. Each rank writes what it expects to
// expected.RANK, and tests/support/transcript.py, which explains the notation, reads the trace to match.
// A call outside these macros must leave no record but its enter and leave.
#pragma once

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define NOTHING "%s", ""

// The call succeeds, and the trace holds it at this line with these records (a format and its values).
#define EXPECT(call, ...) (REQUIRE((call) == MPI_SUCCESS), note(__LINE__, #call, __VA_ARGS__))

// The same for the last of as many polls as it takes.
#define POLL_UNTIL(done, call, ...)     \
  do {                                  \
    do REQUIRE((call) == MPI_SUCCESS);  \
    while (!(done));                    \
    note(__LINE__, #call, __VA_ARGS__); \
  } while (0)

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static int rank;
static int size;
static FILE* expected;

static inline void require(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "rank %d, line %d: not true: %s\n", rank, line, condition);
  exit(1);
}

__attribute__((format(printf, 3, 4))) static inline void note(int line, const char* call, const char* format,
                                                              ...) {
  va_list values;
  va_start(values, format);
  fprintf(expected, "%d\t%.*s\t", line, (int)strcspn(call, "("), call);
  vfprintf(expected, format, values);
  fputc('\n', expected);
  va_end(values);
}

static inline FILE* createForRank(const char* stem) {
  char name[64];
  snprintf(name, sizeof name, "%s.%d", stem, rank);
  FILE* file = fopen(name, "w");
  REQUIRE(file != NULL);
  return file;
}

static inline void beginExpecting(MPI_Comm everyone, int ranks) {
  MPI_Comm_rank(everyone, &rank);
  MPI_Comm_size(everyone, &size);
  REQUIRE(size == ranks);
  expected = createForRank("expected");
  setlinebuf(expected);
}

static inline void meet(void) { EXPECT(MPI_Barrier(WORLD), "barrier"); }
