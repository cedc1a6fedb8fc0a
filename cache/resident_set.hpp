#pragma once

#include <atomic>
#include <memory>

#include "base/notes.hpp"
#include "cache/directory.hpp"
#include "cache/medium.hpp"
#include "cache/resident_layout.hpp"
#include "cache/room_cursor.hpp"
#include "cache/slot_table.hpp"

namespace forebay {

// The first slots of one dataset's SlotTable, in a file that outlasts runs and that processes
// share. A block counts as present only if its bytes match its seal, a checksum that is stored
// after them, so no crash leaves anything to clean up. docs/stored-formats.md has the layout.
//
// Where the table's sizes are sampled, blocks lie in the order in which they were made.
//
// Calls for different slots may come from different threads.
class ResidentSet {
 public:
  enum class Claim {
    present,      // Checked just now; it stays as it is.
    to_fill,      // Ours to write, until commit() or abandon().
    unavailable,  // Another process is filling it, or the file system is full.
  };

  // The size of a file that holds the first `count` blocks.
  static std::uint64_t file_bytes(const SlotTable& table, std::uint32_t count);

  // Whether `file` is new, or a resident set of this version for this `key`.
  static bool is_usable(const CacheFile& file, std::uint64_t key);

  // For a file that is about to grow from its `found_bytes`: the blocks that were cut off it must
  // not look damaged.
  static void unseal_past_end(const CacheFile& file, const SlotTable& table);

  // Whether so much of a usable file holds blocks that it has no slots for, as when one with
  // sampled sizes has been cut, that a new file would serve better.
  static bool is_cluttered(const CacheFile& file, const SlotTable& table);

  // All of these must outlive it.
  struct Setup {
    Medium& medium;
    const SlotTable& table;
    Notes& notes;
    // Where the processes of one run tell each other which blocks they have checked.
    std::span<std::atomic<std::uint64_t>> checked_seals{};
  };

  // `file` is usable, and `region` maps it; or, if no other process can open it, is zeroed memory
  // of its size. `key` names the source's version and the block layout. Throws Error.
  ResidentSet(CacheFile file, std::unique_ptr<Region> region, std::uint64_t key,
              const Setup& setup);

  // How many blocks it has places for: the slots below this.
  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] const SlotTable& table() const { return table_; }
  // With sampled sizes, it is empty for a block that has none yet.
  [[nodiscard]] std::span<std::byte> place(std::uint32_t slot) const;

  // These two are for sampled sizes. The second gives a block that is ours to fill its place, or
  // returns false.
  [[nodiscard]] std::uint64_t free_bytes() const { return cursor_.free_bytes(); }
  [[nodiscard]] bool make_place(std::uint32_t slot, std::uint64_t size_bytes);

  // Hints, which cost no read of the block.
  [[nodiscard]] bool is_sealed(std::uint32_t slot) const;
  [[nodiscard]] bool is_being_filled_elsewhere(std::uint32_t slot) const;

  // Whether the block is there and matches its seal. It reads all of it, and changes nothing.
  [[nodiscard]] bool matches_seal(std::uint32_t slot) const;

  // Reads the whole block if it is there.
  [[nodiscard]] Claim claim(std::uint32_t slot);
  // Flushes and seals a filled block, which shows it to other processes. Slow.
  void commit(std::uint32_t slot);
  void abandon(std::uint32_t slot);
  // Warns if the file has been deleted. The blocks stay usable.
  void warn_if_removed() const;

 private:
  void write_table();
  // Returns whether anything had to be mended.
  bool lay_out_entries();
  [[nodiscard]] resident::Entry& entry(std::uint32_t slot) const;
  [[nodiscard]] resident::Entry read_entry(std::uint32_t slot) const;
  // Leaves its seal. Returns whether it was otherwise.
  bool write_entry(std::uint32_t slot, std::uint64_t start, std::uint64_t end);
  [[nodiscard]] bool back(std::span<const std::byte> range);
  [[nodiscard]] std::uint64_t seal_for(std::uint32_t slot) const;
  [[nodiscard]] bool is_intact(std::uint32_t slot);
  void remember_checked(std::uint32_t slot, std::uint64_t seal) const;
  bool set_fill_lock(std::uint32_t slot, short type) const;

  CacheFile file_;
  std::unique_ptr<Region> region_;
  std::uint64_t key_;
  Medium& medium_;
  const SlotTable& table_;
  Notes& notes_;
  std::span<std::atomic<std::uint64_t>> checked_seals_;
  std::uint32_t size_;
  RoomCursor cursor_;
};

}  // namespace forebay
