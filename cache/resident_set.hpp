#pragma once

#include <atomic>
#include <memory>

#include "base/notes.hpp"
#include "cache/directory.hpp"
#include "cache/medium.hpp"
#include "cache/resident_layout.hpp"
#include "cache/slot_table.hpp"

namespace forebay {

// The first slots of one dataset's SlotTable, in a file that outlasts runs and that processes
// share. A block counts as present only if its bytes match its seal, a checksum that is stored
// after them, so no crash leaves anything to clean up. docs/stored-formats.md has the layout.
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
  [[nodiscard]] std::span<std::byte> place(std::uint32_t slot) const;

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
  [[nodiscard]] resident::Entry& entry(std::uint32_t slot) const;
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
};

}  // namespace forebay
