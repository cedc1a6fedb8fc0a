#include "cache/resident_set.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "forebay/error.hpp"

namespace forebay {
namespace {

using resident::Header;
using resident::kEntriesOffset;
using resident::table_bytes;

constexpr std::uint64_t kEmpty = resident::Entry::kUnsealed;

// A lock on one byte for each block. It belongs to our open file, and so dies with this process.
struct flock fill_lock(std::uint32_t slot, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1, .l_pid = 0};
}

// Those that the file lacks are zeros.
std::vector<resident::Entry> read_entries(const CacheFile& file, const SlotTable& table) {
  std::vector<resident::Entry> entries(table.size());
  std::ignore =
      ::pread(file.fd.get(), entries.data(), std::span(entries).size_bytes(), kEntriesOffset);
  return entries;
}

// If a write fails, the blocks' checksums will tell.
void forget_places_past_end(const CacheFile& file, const SlotTable& table) {
  const std::vector<resident::Entry> entries = read_entries(file, table);
  for (std::uint32_t slot = 0; slot < table.size(); ++slot) {
    if (entries[slot].end <= file.found_bytes) continue;
    (void)write_at(file.fd.get(), kEntriesOffset + slot * sizeof(resident::Entry),
                   std::array<std::byte, sizeof(resident::Entry)>{});
  }
  // No process that has the file can take room while the cursor is past its end.
  std::uint64_t word = 0;
  std::ignore = ::pread(file.fd.get(), &word, sizeof word, resident::kCursorOffset);
  if (RoomCursor::offset_in(word).value_or(0) <= file.found_bytes) return;
  word = RoomCursor::word_for(file.found_bytes);
  (void)write_at(file.fd.get(), resident::kCursorOffset, std::as_bytes(std::span(&word, 1)));
}

}  // namespace

std::uint64_t ResidentSet::file_bytes(const SlotTable& table, std::uint32_t count) {
  return table_bytes(table.size()) + table.bytes(0, count);
}

bool ResidentSet::is_usable(const CacheFile& file, std::uint64_t key) {
  Header header{};
  return ::pread(file.fd.get(), &header, sizeof header, 0) == sizeof header &&
         (header == Header{} || header == Header::of(key, header.slots));
}

ResidentSet::ResidentSet(CacheFile file, std::unique_ptr<Region> region, std::uint64_t key,
                         const Setup& setup)
    : file_(std::move(file)),
      region_(std::move(region)),
      key_(key),
      medium_(setup.medium),
      table_(setup.table),
      notes_(setup.notes),
      checked_seals_(setup.checked_seals),
      size_(table_.fitting(0, file_.size_bytes - table_bytes(table_.size()))),
      cursor_(*reinterpret_cast<std::uint64_t*>(region_->bytes().data() + resident::kCursorOffset),
              file_.size_bytes) {
  write_table();
}

bool ResidentSet::is_cluttered(const CacheFile& file, const SlotTable& table) {
  if (!table.has_sampled_sizes()) return false;
  const std::vector<resident::Entry> entries = read_entries(file, table);
  const std::uint32_t slots = table.fitting(0, file.size_bytes - table_bytes(table.size()));
  std::uint64_t stray_bytes = 0;
  for (const resident::Entry& each : std::span(entries).subspan(slots))
    stray_bytes += each.is_placed() && each.end <= file.size_bytes ? each.end - each.start : 0;
  return stray_bytes > file.size_bytes / 8;
}

void ResidentSet::unseal_past_end(const CacheFile& file, const SlotTable& table) {
  const std::uint64_t head_bytes = table_bytes(table.size());
  // If a write fails, their checksums will tell.
  if (file.found_bytes < head_bytes) {
    (void)write_at(file.fd.get(), 0, std::vector<std::byte>(file.found_bytes));
    return;
  }
  if (table.has_sampled_sizes()) return forget_places_past_end(file, table);
  const std::uint32_t kept = table.fitting(0, file.found_bytes - head_bytes);
  std::vector<resident::Entry> entries;
  for (std::uint32_t slot = kept; slot < table.size(); ++slot) {
    entries.push_back(resident::Entry::of(table.blocks()[slot], file_bytes(table, slot),
                                          file_bytes(table, slot + 1)));
  }
  (void)write_at(file.fd.get(), kEntriesOffset + kept * sizeof(resident::Entry),
                 std::as_bytes(std::span(entries)));
}

void ResidentSet::write_table() {
  const auto head = region_->bytes().first(table_bytes(table_.size()));
  region_->back(head);
  const Header header = Header::of(key_, table_.size());
  Header found{};
  const bool is_new =
      ::pread(file_.fd.get(), &found, sizeof found, 0) != sizeof found || found == Header{};
  const bool differs = lay_out_entries() || found != header;
  if (differs && !is_new)
    notes_.warn(file_.path.string() + " had a damaged table, which is mended");
  // The table before the header, or a power cut could make it look damaged.
  if (is_new) region_->persist(head);
  // One system call, so that a process that opens the file now sees all of the header or none.
  if (::pwrite(file_.fd.get(), &header, sizeof header, 0) != sizeof header)
    throw Error(fmt::format("cannot write {}: {}", file_.path.string(), errno_text()));
  region_->persist(head);
}

bool ResidentSet::lay_out_entries() {
  bool has_mended = false;
  std::uint64_t taken_end = table_bytes(table_.size());
  for (std::uint32_t slot = 0; slot < table_.size(); ++slot) {
    if (!table_.has_sampled_sizes()) {
      has_mended |= write_entry(slot, file_bytes(table_, slot), file_bytes(table_, slot + 1));
    } else if (const resident::Entry found = read_entry(slot); found.is_placed()) {
      taken_end = std::max(taken_end, found.end);
      has_mended |= std::atomic_ref(entry(slot).block).exchange(found.block) != found.block;
    } else if (found.seal != kEmpty) {
      has_mended |= std::atomic_ref(entry(slot).seal).exchange(kEmpty) != kEmpty;
    }
  }
  if (table_.has_sampled_sizes()) cursor_.start_from(taken_end);
  return has_mended;
}

resident::Entry& ResidentSet::entry(std::uint32_t slot) const {
  return reinterpret_cast<resident::Entry*>(region_->bytes().data() + kEntriesOffset)[slot];
}

resident::Entry ResidentSet::read_entry(std::uint32_t slot) const {
  resident::Entry& shared = entry(slot);
  return {std::atomic_ref(shared.seal), std::atomic_ref(shared.start), std::atomic_ref(shared.end),
          table_.blocks()[slot], std::atomic_ref(shared.check)};
}

bool ResidentSet::write_entry(std::uint32_t slot, std::uint64_t start, std::uint64_t end) {
  const auto wanted = resident::Entry::of(table_.blocks()[slot], start, end);
  const auto change = [&](auto member) {
    return std::atomic_ref(entry(slot).*member).exchange(wanted.*member) != wanted.*member ? 1 : 0;
  };
  using resident::Entry;
  return change(&Entry::start) + change(&Entry::end) + change(&Entry::block) +
             change(&Entry::check) >
         0;
}

std::span<std::byte> ResidentSet::place(std::uint32_t slot) const {
  if (!table_.has_sampled_sizes())
    return region_->bytes().subspan(file_bytes(table_, slot), table_.bytes(slot, slot + 1));
  const resident::Entry found = read_entry(slot);
  if (!found.is_placed() || found.end > file_.size_bytes) return {};
  return region_->bytes().first(found.end).subspan(found.start);
}

bool ResidentSet::make_place(std::uint32_t slot, std::uint64_t size_bytes) {
  // Its last filler was killed, or it was damaged.
  if (place(slot).size() == size_bytes) return true;
  const std::optional<std::uint64_t> start = cursor_.take(size_bytes);
  if (!start || !back(region_->bytes().subspan(*start, size_bytes))) return false;
  std::atomic_ref(entry(slot).seal).store(kEmpty);
  write_entry(slot, *start, *start + size_bytes);
  return true;
}

bool ResidentSet::back(std::span<const std::byte> range) try {
  if (!range.empty()) region_->back(range);
  return true;
} catch (const Error& error) {
  notes_.warn(fmt::format("{}; less is cached than planned: free some space", error.what()));
  return false;
}

std::uint64_t ResidentSet::seal_for(std::uint32_t slot) const {
  const Medium::Range block = place(slot);
  const auto start = Clock::now();
  const std::uint64_t seal = resident::seal_of(block, key_, table_.blocks()[slot]);
  medium_.did_read({&block, 1}, start);
  return seal;
}

bool ResidentSet::is_sealed(std::uint32_t slot) const {
  return std::atomic_ref(entry(slot).seal).load() != kEmpty && !place(slot).empty();
}

bool ResidentSet::matches_seal(std::uint32_t slot) const {
  return is_sealed(slot) && std::atomic_ref(entry(slot).seal).load() == seal_for(slot);
}

void ResidentSet::remember_checked(std::uint32_t slot, std::uint64_t seal) const {
  if (!checked_seals_.empty()) checked_seals_[(key_ + slot) % checked_seals_.size()] = seal;
}

bool ResidentSet::is_intact(std::uint32_t slot) {
  std::uint64_t seal = std::atomic_ref(entry(slot).seal).load();
  if (seal == kEmpty || place(slot).empty()) return false;
  medium_.will_read(place(slot));
  if (!checked_seals_.empty() && checked_seals_[(key_ + slot) % checked_seals_.size()] == seal)
    return true;
  if (seal == seal_for(slot)) {
    remember_checked(slot, seal);
    return true;
  }
  notes_.warn(fmt::format("{} has damaged blocks; they are read from the source again",
                          file_.path.string()));
  std::atomic_ref(entry(slot).seal).compare_exchange_strong(seal, kEmpty);
  return false;
}

bool ResidentSet::set_fill_lock(std::uint32_t slot, short type) const {
  struct flock lock = fill_lock(slot, type);
  return ::fcntl(file_.fd.get(), F_OFD_SETLK, &lock) == 0;
}

bool ResidentSet::is_being_filled_elsewhere(std::uint32_t slot) const {
  struct flock lock = fill_lock(slot, F_WRLCK);
  return ::fcntl(file_.fd.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

ResidentSet::Claim ResidentSet::claim(std::uint32_t slot) {
  if (!back(place(slot))) return Claim::unavailable;
  if (is_intact(slot)) return Claim::present;
  if (!set_fill_lock(slot, F_WRLCK)) return Claim::unavailable;
  // Another process may have committed it between those two steps.
  if (!is_intact(slot)) return Claim::to_fill;
  abandon(slot);
  return Claim::present;
}

void ResidentSet::commit(std::uint32_t slot) {
  const std::uint64_t seal = seal_for(slot);
  // The bytes before their seal, or a power cut could leave a seal over bytes that never landed.
  region_->persist(place(slot));
  remember_checked(slot, seal);
  std::atomic_ref(entry(slot).seal).store(seal);
  region_->persist(std::as_bytes(std::span(&entry(slot).seal, 1)));
  abandon(slot);
}

void ResidentSet::abandon(std::uint32_t slot) { set_fill_lock(slot, F_UNLCK); }

void ResidentSet::warn_if_removed() const {
  struct stat status {};
  if (!medium_.traits().is_shared || ::fstat(file_.fd.get(), &status) != 0 || status.st_nlink > 0)
    return;
  notes_.warn(
      fmt::format("{} has been removed; this run keeps its blocks and their space, but the next "
                  "will start cold",
                  file_.path.string()));
}

}  // namespace forebay
