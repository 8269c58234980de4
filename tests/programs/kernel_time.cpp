// Each step computes, and then spends time in the kernel in one known way. Rank 0 prints the CPU time of the
// second part. usage: kernel_time SCENE
#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "work.h"

constexpr long kBytes = 16 << 20;
static std::vector<char> field(kBytes, 1), received(kBytes, 1);
static volatile long sum;

ROUTINE void compute() {
  WORK(0.02) {}
}

ROUTINE void overwrite() {
  static const int file = open("field.dat", O_WRONLY | O_CREAT, 0644);
  if (pwrite(file, field.data(), kBytes, 0) != kBytes) abort();
}

ROUTINE void dump() {
  FILE* const file = fopen("field.dat", "r+");
  fwrite(field.data(), 1, kBytes, file);
  fclose(file);
}

ROUTINE void stream() {
  std::fstream file("field.dat");
  file.write(field.data(), kBytes);
}

ROUTINE void loadInPieces() {
  static const int file = open("field.dat", O_RDONLY);
  lseek(file, 0, SEEK_SET);
  for (long at = 0; at < kBytes; at += 16384) sum = sum + read(file, received.data(), 16384);
}

ROUTINE void touchFresh() {
  auto* const memory =
      static_cast<volatile char*>(mmap(nullptr, kBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(const_cast<char*>(memory), kBytes, MADV_NOHUGEPAGE);
  for (long at = 0; at < kBytes; at += 4096) memory[at] = 1;
  munmap(const_cast<char*>(memory), kBytes);
}

ROUTINE void touchMapped() {
  static const int file = open("field.dat", O_RDONLY);
  static auto* const memory = static_cast<char*>(mmap(nullptr, kBytes, PROT_READ, MAP_SHARED, file, 0));
  for (long at = 0; at < kBytes; at += 65536) sum = sum + memory[at];
  madvise(memory, kBytes, MADV_DONTNEED);
}

// Both MPIs copy large messages in the kernel, or are told to use TCP.
ROUTINE void exchange() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Sendrecv(field.data(), kBytes, MPI_CHAR, 1 - rank, 0, received.data(), kBytes, MPI_CHAR, 1 - rank, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenes{{"overwrite", overwrite},   {"dump", dump},
                                                 {"stream", stream},         {"loadInPieces", loadInPieces},
                                                 {"touchFresh", touchFresh}, {"touchMapped", touchMapped},
                                                 {"exchange", exchange}};
  const auto play = scenes.at(argv[1]);
  std::ofstream("field.dat").write(field.data(), kBytes);
  std::ofstream log("steps.log");  // which is open too, and is not the cause
  MPI_Init(&argc, &argv);
  double inScene = 0;
  for (int step = 0; step < 25; ++step) {
    const double start = cpu_seconds();
    for (int round = 0; play == exchange ? round < 7 : cpu_seconds() < start + 0.03; ++round) play();
    inScene += cpu_seconds() - start;
    compute();
    log << step << std::endl;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("%f\n", inScene);
  return MPI_Finalize();
}
