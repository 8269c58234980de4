#include "journal/read/outline.h"

#include <new>

#include "journal/write/event_writer.h"

namespace mpitap::journal {
namespace {

struct OneBlock final : BlockSource {
  BlockHeader& nextBlock(Ticks time, OperationId nextOperation, std::uint16_t openCalls) override {
    return *new (bytes.data())
        BlockHeader{0, kBlockMagic, 0, time, nextOperation, 0, openCalls, BlockKind::Events, 0};
  }

  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(kBlockSize);
};

}  // namespace

void replaceByOutline(ThreadSnapshot& thread, const Outline& outline) {
  OneBlock block;
  EventWriter events(block, thread.thread);
  events.enter(outline.start.site, outline.start.enter);
  events.leave(outline.start.leave);
  events.write(RecordingState{outline.start.leave, Recording::Paused});
  events.write(RecordingState{outline.end.enter, Recording::On});
  events.enter(outline.end.site, outline.end.enter);
  events.leave(outline.end.leave);
  events.publish();

  thread.events = InputFile("");
  thread.eventsSize.reset();
  thread.newest = {};
  thread.tail = {.open = std::make_shared<const Block>(block.bytes), .end = 1};
}

}  // namespace mpitap::journal
