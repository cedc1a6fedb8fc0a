#include "frontends/preload/host/databases.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/memory.hpp"
#include "base/prefetch.hpp"
#include "forebay/error.hpp"
#include "formats/lmdb/lmdb.hpp"
#include "frontends/preload/settings.hpp"

namespace forebay::preload {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMostClosed = 16;

// How many databases have been mapped. A new mapping may take the addresses of an old one.
std::atomic<std::uint64_t> mappings = 0;

// The block that this thread's cursor is stepping through. Pointers are right whatever lies under
// them, so until it leaves there is nothing to do but count and prefetch.
struct Stretch {
  const void* stepper;
  std::span<const std::byte> bytes;
  ShimCounters::Count* count;
  std::uint64_t mapping;

  [[nodiscard]] bool covers(const void* by, const MDB_val& value) const {
    return by != nullptr && by == stepper && lies_in(bytes, value.mv_data) &&
           mapping == mappings.load(std::memory_order_relaxed);
  }
  bool count_if_covered(const void* by, const MDB_val& value) const {
    if (!covers(by, value)) return false;
    count->fetch_add(value.mv_size, std::memory_order_relaxed);
    if (value.mv_size < kPageBytes) prefetch_page_after(value);
    return true;
  }
  // LMDB fills a page from its end, so small values are read backwards within a page and forwards
  // from page to page. The hardware does not foresee that.
  [[gnu::always_inline]] void prefetch_page_after(const MDB_val& value) const {
    const auto offset =
        static_cast<std::uint64_t>(static_cast<std::byte*>(value.mv_data) - bytes.data());
    if (offset + kPageBytes + value.mv_size > bytes.size()) return;
    prefetch(bytes.subspan(offset + kPageBytes, value.mv_size));
  }
};
constinit thread_local Stretch stretch{};
constinit thread_local const void* latest_lookup = nullptr;

// Before or after `earlier`, since LMDB fills a page from its end.
bool is_near(const void* earlier, const MDB_val& value) {
  const auto distance =
      reinterpret_cast<std::intptr_t>(value.mv_data) - reinterpret_cast<std::intptr_t>(earlier);
  return static_cast<std::uint64_t>(std::abs(distance)) <= 16 * (kPageBytes + value.mv_size);
}

std::string changed(const fs::path& file) {
  return fmt::format("{}: the database was written while it was open", file.string());
}

}  // namespace

Databases::Databases(Process& process) : process_(process) {
  try {
    if (preload::reorders(process.options()))
      to_reorder_ = file_to_reorder(process.roots().front());
  } catch (const OptionError& error) {
    process.warn(fmt::format("nothing is reordered: {}", error.what()));
  }
}

void Databases::mapped(MDB_env* handle, unsigned flags, void* address, std::size_t size,
                       int fd) noexcept {
  process_.attempt([&] { add(handle, flags, {static_cast<std::byte*>(address), size}, fd); });
}

void Databases::add(MDB_env* handle, unsigned flags, std::span<std::byte> bytes, int fd) {
  ++mappings;
  const fs::path file = fs::read_symlink(fmt::format("/proc/thread-self/fd/{}", fd));
  std::error_code missing;
  const bool is_reordered = reorders() && fs::equivalent(file, to_reorder_, missing);
  if ((flags & MDB_RDONLY) == 0) {
    const std::string text = why_not_served(file);
    return is_reordered ? process_.warn(text) : process_.note(text);
  }
  struct stat status {};
  if (::fstat(fd, &status) != 0) return;
  const FileStamp stamp = FileStamp::of(status);
  bytes = bytes.first(std::min(bytes.size(), round_up(stamp.size)));
  auto view = process_.overlays().add({bytes.data(), {0, bytes.size()}, true, stamp.inode}, fd, 0,
                                      (flags & MDB_NORDAHEAD) != 0 ? MADV_RANDOM : MADV_NORMAL);
  if (!view) throw Error(fmt::format("{}: cached blocks cannot be mapped over it", file.string()));

  std::vector<std::shared_ptr<Database>> closed;  // Destroyed after the lock is let go.
  const Process::Lock lock = process_.lock();
  const auto is_same = [&](const auto& database) {
    return database->file == file && database->stamp == stamp;
  };
  if (std::ranges::none_of(databases_, is_same)) {
    closed = take_surplus(file);
    databases_.push_back(std::make_shared<Database>(Database{file, stamp, is_reordered}));
  }
  environments_.push_back(std::make_shared<Environment>(
      Environment{handle, bytes, std::move(view), *std::ranges::find_if(databases_, is_same)}));
}

// Closed databases are kept, since some programs open theirs for every record; but only while they
// leave half of `dram`.
std::vector<std::shared_ptr<Databases::Database>> Databases::take_surplus(
    const fs::path& new_file) {
  std::vector<std::shared_ptr<Database>> surplus;
  std::uint64_t kept = 0;
  std::uint64_t kept_bytes = 0;
  for (std::shared_ptr<Database>& database : databases_) {
    if (database.use_count() > 1) continue;
    const std::uint64_t bytes =
        database->served.dataset ? database->served.dataset->dram_bytes() : 0;
    if (database->file != new_file && kept < kMostClosed &&
        kept_bytes + bytes <= process_.options().dram.bytes / 2) {
      ++kept;
      kept_bytes += bytes;
    } else {
      surplus.push_back(std::move(database));
    }
  }
  std::erase(databases_, nullptr);
  return surplus;
}

void Databases::release(const void* address, std::size_t size) {
  const Process::Lock lock = process_.lock();
  std::erase_if(environments_, [&](const auto& environment) {
    return lies_in(environment->bytes, address) ||
           lies_in({static_cast<const std::byte*>(address), size}, environment->bytes.data());
  });
}

std::shared_ptr<ServedDataset> Databases::dataset_of(Database& database, Process::Lock& lock) {
  return process_.dataset_in(database.served, lock, [&] {
    const Options& options = process_.options();
    ServedDataset::Setup setup =
        process_.setup(database.is_reordered ? options : without_reordering(options));
    LmdbEntries entries = LmdbEntries::samples;
    const Format* values = nullptr;
    setup.open = [&](const Context& context) {
      std::unique_ptr<Format> format =
          open_lmdb(database.file, options.database, context.io, *context.notes, entries);
      values = format.get();
      return format;
    };
    if (database.is_reordered) {
      setup.open_keys = [&](const Context& /*context*/) {
        return open_lmdb_keys(*values, options.database);
      };
    }
    // The index of samples is shared with loaders, but a sweep must show the program every entry.
    auto dataset = std::make_shared<ServedDataset>(setup);
    if (database.is_reordered && dataset->job().dataset.survey().findings.left_out > 0) {
      entries = LmdbEntries::all;
      dataset.reset();
      dataset = std::make_shared<ServedDataset>(setup);
    }
    // The engine opened the path, which by then may have led to another file than the program's.
    struct stat status {};
    if (::stat(database.file.c_str(), &status) == 0 && FileStamp::of(status) == database.stamp)
      return dataset;
    throw DataError(changed(database.file));
  });
}

void Databases::check(MDB_env* handle, std::uint64_t last_commit) noexcept {
  process_.attempt([&] {
    Process::Lock lock = process_.lock();
    const auto known = std::ranges::find(environments_, handle, &Environment::handle);
    if (known == environments_.end()) return;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it outlives its entry.
    const std::shared_ptr<const Environment> environment = *known;
    Database& database = *environment->database;
    if (!database.last_commit) database.last_commit = last_commit;
    if (database.last_commit == last_commit) {
      dataset_of(database, lock);
      return;
    }
    // A writer reuses pages, so cached ones would mislead the new transaction.
    environments_.erase(known);
    process_.overlays().release(*environment->view);
    throw DataError(changed(database.file));
  });
}

std::optional<Databases::Located> Databases::locate(const MDB_val& value) {
  Process::Lock lock = process_.lock();
  const auto known = std::ranges::find_if(environments_, [&](const auto& environment) {
    return lies_in(environment->bytes, value.mv_data);
  });
  if (known == environments_.end()) return std::nullopt;
  Located located{*known};
  located.dataset = dataset_of(*located.environment->database, lock);
  lock.unlock();

  located.value = {static_cast<std::uint64_t>(static_cast<std::byte*>(value.mv_data) -
                                              located.environment->bytes.data()),
                   value.mv_size};
  // The layout has no block for the values of a sub-database that was not chosen.
  const auto block = located.dataset ? located.dataset->job().order.layout().find_block(
                                           located.value.offset - (value.mv_size == 0 ? 1 : 0))
                                     : std::nullopt;
  if (!block) {
    process_.session().counters().from_source += value.mv_size;
    return std::nullopt;
  }
  located.block = *block;
  return located;
}

ShimCounters::Count& Databases::show(const Environment& environment, const Job& job, BlockId block,
                                     const BlockServer::Hold& hold) {
  const bool is_laid = hold && process_.overlays().lay(*environment.view, job.order.layout(), block,
                                                       hold.data, hold.stays);
  return is_laid ? process_.count_for(hold) : process_.session().counters().from_source;
}

bool Databases::count_if_in_place(const MDB_cursor* cursor, const MDB_val& value) noexcept {
  return stretch.count_if_covered(cursor, value);
}

void Databases::found(const MDB_cursor* cursor, const MDB_val& value) noexcept {
  // A thread that gets one neighbour after another is as good as a cursor.
  const void* stepper = cursor;
  if (cursor == nullptr && is_near(std::exchange(latest_lookup, value.mv_data), value))
    stepper = &latest_lookup;
  if (stretch.count_if_covered(stepper, value)) return;
  process_.attempt([&] {
    if (const auto located = locate(value)) serve(*located, stepper);
  });
}

void Databases::serve(const Located& located, const void* stepper) {
  const Environment& environment = *located.environment;
  const ServedDataset& dataset = *located.dataset;
  const Job& job = dataset.job();
  const std::uint64_t size = located.value.size;
  // A reordered database keeps its window for the sweeps.
  const bool may_run = stepper != nullptr && !environment.database->is_reordered;
  const auto id = may_run ? job.dataset.index().find(located.value) : std::nullopt;
  if (!id) {
    show(environment, job, located.block, dataset.server().touch(located.block)) += size;
    return;
  }

  const Draw draw = dataset.stored_draw(*id);
  const SequenceDetector::Guess guess = dataset.sequences().note(
      {.id = draw.id, .last_id = draw.id, .block = draw.block, .bytes = size, .cursor = stepper});
  ShimCounters::Count& count = show(environment, job, draw.block, dataset.reach(guess, draw));
  count += size;
  // Small values lie in the tree's own pages, which liblmdb reads before we hear of it.
  const std::optional<Draw> next =
      guess.ahead && size < kPageBytes ? dataset.next_visit(draw) : std::nullopt;
  if (next) show(environment, job, next->block, dataset.reach(guess, *next));

  const Block& block = job.order.layout()[draw.block];
  const std::uint64_t end = job.order.layout().extents(draw.block).back().pages.end();
  stretch = {stepper,
             {environment.bytes.data() + block.first_offset, end - block.first_offset},
             &count,
             mappings};
}

bool Databases::begin_sweep(const MDB_cursor* cursor, const MDB_val& value) noexcept {
  // A stretch is never in the reordered database.
  if (stretch.covers(cursor, value)) return false;
  return process_.attempt(
      [&] {
        const std::optional<Located> located = locate(value);
        if (!located || !located->environment->database->is_reordered) return false;
        if (located->dataset->job().dataset.index().find(located->value) != 0U) return false;
        const Environment& environment = *located->environment;
        Cursor added{environment, {located->dataset, environment.bytes.data(), next_epoch_}};
        const Process::Lock lock = process_.lock();
        return cursors_.emplace(cursor, std::move(added)).second;
      },
      false);
}

int Databases::step(const MDB_cursor* cursor, MDB_val* key, MDB_val* value,
                    MDB_cursor_op operation) noexcept {
  Process::Lock lock = process_.lock();
  const auto known = cursors_.find(cursor);
  if (known == cursors_.end()) return kDeclined;
  if (!Sweep::can_do(operation)) {
    // A search by key: the cursor is liblmdb's again, until it next starts from the first record.
    lock.unlock();
    forget(cursor);
    return kDeclined;
  }
  Cursor& taken = known->second;
  Sweep& sweep = taken.sweep;
  return process_.attempt(
      [&] {
        const std::shared_ptr<ServedDataset> dataset =
            dataset_of(*taken.environment.database, lock);
        lock.unlock();
        if (!sweep.move(operation)) return MDB_NOTFOUND;
        if (sweep.next_epoch() > next_epoch_) next_epoch_ = sweep.next_epoch();
        ++process_.session().counters().reordered_records;
        if (key != nullptr) *key = sweep.key();
        if (value != nullptr) *value = sweep.value();
        if (value != nullptr && dataset) {
          show(taken.environment, dataset->job(), sweep.block(), sweep.hold(dataset)) +=
              value->mv_size;
        }
        return MDB_SUCCESS;
      },
      ENOMEM);
}

void Databases::forget(const MDB_cursor* cursor) noexcept {
  if (stretch.stepper == cursor) stretch = {};
  decltype(cursors_)::node_type ended;  // Destroyed after the lock is let go.
  const Process::Lock lock = process_.lock();
  ended = cursors_.extract(cursor);
  for (const auto& database : databases_) {
    const auto& dataset = database->served.dataset;
    if (dataset && !dataset->is_inherited()) dataset->sequences().forget(cursor);
  }
}

}  // namespace forebay::preload
