// MPI-IO on two ranks. Offsets in the trace are bytes from the start of the file, whatever the view.
#include "expect.h"

#define IGNORE MPI_STATUS_IGNORE

static int data[64];

static void explicitOffsets(MPI_File f) {
  const int at = 100 * rank;
  MPI_Request r;
  EXPECT(MPI_File_write_at(f, at, data, 1, MPI_INT, IGNORE), "write at=%d bytes=4; moved 4", at);
  EXPECT(MPI_File_write_at_all(f, at + 4, data, 2, MPI_INT, IGNORE), "write all at=%d bytes=8; moved 8",
         at + 4);
  EXPECT(MPI_File_iwrite_at(f, at + 12, data, 3, MPI_INT, &r), "r0 write at=%d bytes=12", at + 12);
  EXPECT(MPI_Wait(&r, IGNORE), "r0 moved 12");
  EXPECT(MPI_File_iwrite_at_all(f, at + 24, data, 4, MPI_INT, &r), "r0 write all at=%d bytes=16", at + 24);
  EXPECT(MPI_Wait(&r, IGNORE), "r0 moved 16");
  EXPECT(MPI_File_write_at_all_begin(f, at + 40, data, 5, MPI_INT), "r0 write all at=%d bytes=20", at + 40);
  EXPECT(MPI_File_write_at_all_end(f, data, IGNORE), "r0 moved 20");
  EXPECT(MPI_File_sync(f), "flush all bytes=0; moved 0");
  meet();

  EXPECT(MPI_File_read_at(f, at, data, 1, MPI_INT, IGNORE), "read at=%d bytes=4; moved 4", at);
  EXPECT(MPI_File_read_at_all(f, at, data, 2, MPI_INT, IGNORE), "read all at=%d bytes=8; moved 8", at);
  EXPECT(MPI_File_iread_at(f, at, data, 3, MPI_INT, &r), "r0 read at=%d bytes=12", at);
  EXPECT(MPI_Wait(&r, IGNORE), "r0 moved 12");
  EXPECT(MPI_File_iread_at_all(f, at, data, 4, MPI_INT, &r), "r0 read all at=%d bytes=16", at);
  EXPECT(MPI_Wait(&r, IGNORE), "r0 moved 16");
  EXPECT(MPI_File_read_at_all_begin(f, at, data, 5, MPI_INT), "r0 read all at=%d bytes=20", at);
  EXPECT(MPI_File_read_at_all_end(f, data, IGNORE), "r0 moved 20");

  // The file ends at 160.
  EXPECT(MPI_File_read_at(f, 152, data, 64, MPI_INT, IGNORE), "read at=152 bytes=256; moved 8");
  meet();
}

static void individualPointer(MPI_File f) {
  const int at = 200 + 100 * rank;
  MPI_Request r;
  EXPECT(MPI_File_seek(f, at, MPI_SEEK_SET), "seek to=%d", at);
  EXPECT(MPI_File_write(f, data, 1, MPI_INT, IGNORE), "write at=%d bytes=4; moved 4", at);
  EXPECT(MPI_File_write_all(f, data, 1, MPI_INT, IGNORE), "write all at=%d bytes=4; moved 4", at + 4);
  EXPECT(MPI_File_iwrite(f, data, 1, MPI_INT, &r), "r0 write at=%d bytes=4", at + 8);
  EXPECT(MPI_Wait(&r, IGNORE), "r0 moved 4");
  EXPECT(MPI_File_write_all_begin(f, data, 2, MPI_INT), "r0 write all at=%d bytes=8", at + 12);
  EXPECT(MPI_File_write_all_end(f, data, IGNORE), "r0 moved 8");
  EXPECT(MPI_File_seek(f, -20, MPI_SEEK_CUR), "seek to=%d", at);
  EXPECT(MPI_File_read(f, data, 1, MPI_INT, IGNORE), "read at=%d bytes=4; moved 4", at);
  EXPECT(MPI_File_read_all(f, data, 1, MPI_INT, IGNORE), "read all at=%d bytes=4; moved 4", at + 4);
  EXPECT(MPI_File_iread(f, data, 1, MPI_INT, &r), "r0 read at=%d bytes=4", at + 8);
  EXPECT(MPI_Wait(&r, IGNORE), "r0 moved 4");
}

// Each rank sees every other int, from byte 1000 on.
static void throughAView(MPI_File f) {
  const int start = 1000 + 4 * rank;
  MPI_Datatype alternate;
  MPI_Type_create_resized(MPI_INT, 0, 8, &alternate);
  MPI_Type_commit(&alternate);
  EXPECT(MPI_File_set_view(f, start, MPI_INT, alternate, "native", MPI_INFO_NULL), NOTHING);
  MPI_Type_free(&alternate);
  EXPECT(MPI_File_write_all(f, data, 3, MPI_INT, IGNORE), "write all at=%d bytes=12; moved 12", start);
  EXPECT(MPI_File_write_all(f, data, 1, MPI_INT, IGNORE), "write all at=%d bytes=4; moved 4", start + 24);
  EXPECT(MPI_File_read_at(f, 2, data, 1, MPI_INT, IGNORE), "read at=%d bytes=4; moved 4", start + 16);
}

// Where the shared pointer stood is not known without asking the other ranks.
static void sharedPointer(MPI_File f) {
  EXPECT(MPI_File_set_view(f, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL), NOTHING);
  EXPECT(MPI_File_write_shared(f, data, 1, MPI_INT, IGNORE), "write bytes=4; moved 4");
  meet();
  EXPECT(MPI_File_write_ordered(f, data, 2, MPI_INT, IGNORE), "write all bytes=8; moved 8");
  EXPECT(MPI_File_read_shared(f, data, 1, MPI_INT, IGNORE), "read bytes=4; moved 4");
}

// It is likely to get the handle of the first file.
static void aFileForEachRank(void) {
  char path[32];
  MPI_File f;
  snprintf(path, sizeof path, "own.%d", rank);
  EXPECT(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &f),
         "open %s write_only", path);
  EXPECT(MPI_File_write_at(f, (MPI_Offset)5 << 30, data, 0, MPI_INT, IGNORE),
         "write at=5368709120 bytes=0 on %s; moved 0", path);
  EXPECT(MPI_File_close(&f), "close %s", path);
}

int main(int argc, char** argv) {
  MPI_File f;
  MPI_Init(&argc, &argv);
  beginExpecting(WORLD, 2);
  EXPECT(MPI_File_open(WORLD, "main", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &f),
         "open main read_write");
  MPI_File_set_errhandler(f, MPI_ERRORS_ARE_FATAL);
  explicitOffsets(f);
  individualPointer(f);
  throughAView(f);
  sharedPointer(f);
  EXPECT(MPI_File_close(&f), "close main");
  aFileForEachRank();
  return MPI_Finalize();
}
