#include "cache/resident_set.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "forebay/error.hpp"

namespace forebay {
namespace {

using resident::Header;
using resident::table_bytes;

constexpr std::uint64_t kEmpty = resident::Entry::kUnsealed;

// A lock on one byte for each block. It belongs to our open file, and so dies with this process.
struct flock fill_lock(std::uint32_t slot, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1, .l_pid = 0};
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
      size_(table_.fitting(0, file_.size_bytes - table_bytes(table_.size()))) {
  write_table();
}

void ResidentSet::unseal_past_end(const CacheFile& file, const SlotTable& table) {
  const std::uint64_t head_bytes = table_bytes(table.size());
  // If a write fails, their checksums will tell.
  if (file.found_bytes < head_bytes) {
    (void)write_at(file.fd.get(), 0, std::vector<std::byte>(file.found_bytes));
    return;
  }
  const std::uint32_t kept = table.fitting(0, file.found_bytes - head_bytes);
  std::vector<resident::Entry> entries;
  for (std::uint32_t slot = kept; slot < table.size(); ++slot)
    entries.push_back({kEmpty, file_bytes(table, slot + 1), table.blocks()[slot]});
  (void)write_at(file.fd.get(), sizeof(Header) + kept * sizeof(resident::Entry),
                 std::as_bytes(std::span(entries)));
}

void ResidentSet::write_table() {
  const auto head = region_->bytes().first(table_bytes(table_.size()));
  region_->back(head);
  const Header header = Header::of(key_, table_.size());
  Header found{};
  const bool is_new =
      ::pread(file_.fd.get(), &found, sizeof found, 0) != sizeof found || found == Header{};
  bool differs = found != header;
  for (std::uint32_t slot = 0; slot < table_.size(); ++slot) {
    const std::uint64_t end = file_bytes(table_, slot + 1);
    const std::uint64_t block = table_.blocks()[slot];
    differs |= std::atomic_ref(entry(slot).end).exchange(end) != end;
    differs |= std::atomic_ref(entry(slot).block).exchange(block) != block;
  }
  if (differs && !is_new)
    notes_.warn(file_.path.string() + " had a damaged table, which is mended");
  // The table before the header, or a power cut could make it look damaged.
  if (is_new) region_->persist(head);
  // One system call, so that a process that opens the file now sees all of the header or none.
  if (::pwrite(file_.fd.get(), &header, sizeof header, 0) != sizeof header)
    throw Error(fmt::format("cannot write {}: {}", file_.path.string(), errno_text()));
  region_->persist(head);
}

std::span<std::byte> ResidentSet::place(std::uint32_t slot) const {
  return region_->bytes().subspan(file_bytes(table_, slot), table_.bytes(slot, slot + 1));
}

resident::Entry& ResidentSet::entry(std::uint32_t slot) const {
  return reinterpret_cast<resident::Entry*>(region_->bytes().data() + sizeof(Header))[slot];
}

std::uint64_t ResidentSet::seal_for(std::uint32_t slot) const {
  const Medium::Range block = place(slot);
  const auto start = Clock::now();
  const std::uint64_t seal = resident::seal_of(block, key_, table_.blocks()[slot]);
  medium_.did_read({&block, 1}, start);
  return seal;
}

bool ResidentSet::is_sealed(std::uint32_t slot) const {
  return std::atomic_ref(entry(slot).seal).load() != kEmpty;
}

bool ResidentSet::matches_seal(std::uint32_t slot) const {
  return is_sealed(slot) && std::atomic_ref(entry(slot).seal).load() == seal_for(slot);
}

void ResidentSet::remember_checked(std::uint32_t slot, std::uint64_t seal) const {
  if (!checked_seals_.empty()) checked_seals_[(key_ + slot) % checked_seals_.size()] = seal;
}

bool ResidentSet::is_intact(std::uint32_t slot) {
  std::uint64_t seal = std::atomic_ref(entry(slot).seal).load();
  if (seal == kEmpty) return false;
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
  try {
    region_->back(place(slot));
  } catch (const Error& error) {
    notes_.warn(fmt::format("{}; less is cached than planned: free some space", error.what()));
    return Claim::unavailable;
  }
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
