#pragma once

#include <unordered_map>

#include "frontends/preload/host/process.hpp"
#include "frontends/preload/host/sweep.hpp"

namespace forebay::preload {

// Serves the calls of liblmdb. All of a process's environments on one database share its dataset.
class Databases final : public LmdbCalls {
 public:
  // `process` must outlive it.
  explicit Databases(Process& process);

  void mapped(MDB_env* handle, unsigned flags, void* address, std::size_t size,
              int fd) noexcept override;
  void check(MDB_env* handle, std::uint64_t last_commit) noexcept override;
  bool count_if_in_place(const MDB_cursor* cursor, const MDB_val& value) noexcept override;
  void found(const MDB_cursor* cursor, const MDB_val& value) noexcept override;
  [[nodiscard]] bool reorders() const noexcept override { return !to_reorder_.empty(); }
  bool begin_sweep(const MDB_cursor* cursor, const MDB_val& value) noexcept override;
  int step(const MDB_cursor* cursor, MDB_val* key, MDB_val* value,
           MDB_cursor_op operation) noexcept override;
  void forget(const MDB_cursor* cursor) noexcept override;

  // Forgets the environments that are mapped there.
  void release(const void* address, std::size_t size);

 private:
  // One version of one file.
  struct Database {
    std::filesystem::path file;
    FileStamp stamp;
    bool is_reordered;
    // Guarded by the process's lock.
    std::optional<std::uint64_t> last_commit{};
    Process::LazyDataset served{};
  };
  struct Environment {
    MDB_env* handle;
    std::span<std::byte> bytes;
    std::shared_ptr<Overlays::View> view;
    std::shared_ptr<Database> database;
  };
  struct Cursor {
    Environment environment;
    Sweep sweep;
  };
  // A value, with all that serves it.
  struct Located {
    std::shared_ptr<const Environment> environment;
    std::shared_ptr<ServedDataset> dataset{};
    Extent value{};
    BlockId block{};
  };

  void add(MDB_env* handle, unsigned flags, std::span<std::byte> bytes, int fd);
  std::vector<std::shared_ptr<Database>> take_surplus(const std::filesystem::path& new_file);
  std::shared_ptr<ServedDataset> dataset_of(Database& database, Process::Lock& lock);
  std::optional<Located> locate(const MDB_val& value);
  // `stepper` is null for a lookup at random.
  void serve(const Located& located, const void* stepper);
  // Maps a held block over the database. Returns the counter for where its bytes will come from.
  ShimCounters::Count& show(const Environment& environment, const Job& job, BlockId block,
                            const BlockServer::Hold& hold);

  Process& process_;
  std::filesystem::path to_reorder_;
  // Guarded by the process's lock.
  std::vector<std::shared_ptr<Database>> databases_;
  std::vector<std::shared_ptr<const Environment>> environments_;
  std::unordered_map<const MDB_cursor*, Cursor> cursors_;
  std::atomic<std::uint64_t> next_epoch_ = 0;  // For a new cursor.
};

}  // namespace forebay::preload
