// From a handle to what mpitap knows of its object. Finding takes no lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "recorder/thread/slow_path.h"
#include "support/in_job/hashing.h"
#include "wrappers/abi.h"

namespace mpitap::wrappers {

// A handle keeps its slot when its object is freed, as MPI soon uses it again. The map is
// constant-initialised and never destroyed, so it serves before main() and after it.
template <class Object>
class HandleMap {
 public:
  Object* find(auto handle) const {
    const Slot* const slot = slotFor(table_.load(std::memory_order_acquire), bitsOf(handle));
    return slot != nullptr && slot->handle.load(std::memory_order_acquire) == bitsOf(handle)
               ? slot->object.load(std::memory_order_acquire)
               : nullptr;
  }

  // Whether the handle ever had an object.
  bool remembers(auto handle) const {
    const Slot* const slot = slotFor(table_.load(std::memory_order_acquire), bitsOf(handle));
    return slot != nullptr && slot->handle.load(std::memory_order_acquire) != 0;
  }

  // Belongs inside slowPath().
  Object* add(auto handle, std::unique_ptr<Object> object) {
    const std::lock_guard lock(mutex_);
    if (const Table* const table = table_.load(); table == nullptr || 2 * used_ >= table->slots.size())
      grow();
    Slot& slot = *slotFor(table_.load(), bitsOf(handle));
    slot.object = object.get();
    if (slot.handle.exchange(bitsOf(handle)) == 0) ++used_;
    return object.release();
  }

  // Takes back an object that find() gave. Another thread may have been given its handle meanwhile.
  std::unique_ptr<Object> remove(auto handle, Object* object) {
    recorder::slowPath([&] {
      const std::lock_guard lock(mutex_);
      Object* expected = object;
      slotFor(table_.load(), bitsOf(handle))->object.compare_exchange_strong(expected, nullptr);
    });
    return std::unique_ptr<Object>(object);
  }

 private:
  struct Slot {
    std::atomic<std::uint64_t> handle;
    std::atomic<Object*> object;
  };
  struct Table {
    int bits;
    std::vector<Slot> slots;
    std::unique_ptr<Table> outgrown;  // another thread may still be reading it
  };

  // The handle's slot, or the empty one that it would get.
  static Slot* slotFor(Table* table, std::uint64_t handle) {
    if (table == nullptr) return nullptr;
    for (std::size_t index = support::slotOf(handle, table->bits);;
         index = (index + 1) & (table->slots.size() - 1)) {
      const std::uint64_t found = table->slots[index].handle.load(std::memory_order_acquire);
      if (found == handle || found == 0) return &table->slots[index];
    }
  }

  void grow() {
    Table* const old = table_.load();
    const int bits = old == nullptr ? 6 : old->bits + 1;
    auto* const table = new Table{bits, std::vector<Slot>(std::size_t{1} << bits), nullptr};
    table->outgrown.reset(old);
    for (std::size_t index = 0; old != nullptr && index < old->slots.size(); ++index) {
      Slot& slot = *slotFor(table, old->slots[index].handle);
      slot.handle = old->slots[index].handle.load();
      slot.object = old->slots[index].object.load();
    }
    table_ = table;
  }

  std::atomic<Table*> table_ = nullptr;
  std::size_t used_ = 0;
  std::mutex mutex_;
};

}  // namespace mpitap::wrappers
