#include "cache/resident_set.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/checksum.hpp"
#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

struct Header {
  std::array<char, 8> magic;
  std::uint64_t version;
  std::uint64_t key;
  std::uint64_t blocks;

  bool operator==(const Header&) const = default;
};
static_assert(sizeof(Header) == 32);

// One word for each block follows the header: its seal, or this. Then one for where each ends.
constexpr std::uint64_t kEmpty = 0;

Header header_for(std::uint64_t key, std::uint64_t blocks) {
  return {{'F', 'B', 'Y', 'B', 'L', 'O', 'C', 'K'}, 1, key, blocks};
}

// Seeded, so that the right bytes of another block or dataset do not pass.
std::uint64_t seal_of(std::span<const std::byte> block, std::uint64_t key, std::uint64_t slot) {
  return std::max(kEmpty + 1, checksum(block, key + slot));
}

// A lock on one byte for each block. It belongs to our open file, and so dies with this process.
struct flock fill_lock(std::uint32_t slot, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1, .l_pid = 0};
}

}  // namespace

std::uint64_t ResidentSet::table_bytes(std::uint64_t blocks) {
  return round_up(sizeof(Header) + 2 * blocks * sizeof(std::uint64_t));
}

std::uint64_t ResidentSet::file_bytes(const SlotTable& table, std::uint32_t count) {
  return table_bytes(table.size()) + table.bytes(0, count);
}

bool ResidentSet::is_usable(const CacheFile& file, std::uint64_t key) {
  Header header{};
  return ::pread(file.fd.get(), &header, sizeof header, 0) == sizeof header &&
         (header == Header{} || header == header_for(key, header.blocks));
}

std::optional<ResidentSet::Summary> ResidentSet::summarize(
    std::span<const std::byte> file, std::uint64_t key, bool checks,
    const std::function<void()>& after_block) {
  if (file.size() < kPageBytes) return std::nullopt;
  const Header header = *reinterpret_cast<const Header*>(file.data());
  if (header == Header{}) return Summary{};
  if (header != header_for(key, header.blocks) || header.blocks > file.size() ||
      table_bytes(header.blocks) > file.size())
    return std::nullopt;
  const auto* const seals = reinterpret_cast<const std::uint64_t*>(file.data() + sizeof(Header));
  const std::uint64_t* const ends = seals + header.blocks;
  Summary summary{header.blocks};
  for (std::uint64_t slot = 0; slot < header.blocks; ++slot) {
    const std::uint64_t seal = seals[slot];
    if (seal == kEmpty || ends[slot] > file.size()) continue;
    ++summary.sealed;
    if (!checks) continue;
    const std::uint64_t start =
        std::min(ends[slot], slot == 0 ? table_bytes(header.blocks) : ends[slot - 1]);
    summary.damaged += seal == seal_of(file.first(ends[slot]).subspan(start), key, slot) ? 0 : 1;
    after_block();
  }
  return summary;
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
  const std::uint32_t kept = table.fitting(0, file.size_bytes - table_bytes(table.size()));
  const std::vector<std::uint64_t> seals(table.size() - kept, kEmpty);
  // If that fails, their checksums will tell.
  (void)write_at(file.fd.get(), sizeof(Header) + kept * sizeof kEmpty,
                 std::as_bytes(std::span(seals)));
}

void ResidentSet::write_table() {
  const auto head = region_->bytes().first(table_bytes(table_.size()));
  region_->back(head);
  const Header header = header_for(key_, table_.size());
  Header found{};
  const bool is_new =
      ::pread(file_.fd.get(), &found, sizeof found, 0) != sizeof found || found == Header{};
  bool differs = found != header;
  for (std::uint32_t slot = 0; slot < table_.size(); ++slot) {
    const std::uint64_t end = file_bytes(table_, slot + 1);
    differs |= std::atomic_ref(seal_word(table_.size() + slot)).exchange(end) != end;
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

std::uint64_t& ResidentSet::seal_word(std::uint32_t slot) const {
  return reinterpret_cast<std::uint64_t*>(region_->bytes().data() + sizeof(Header))[slot];
}

std::uint64_t ResidentSet::seal_for(std::uint32_t slot) const {
  const Medium::Range block = place(slot);
  const auto start = Clock::now();
  const std::uint64_t seal = seal_of(block, key_, slot);
  medium_.did_read({&block, 1}, start);
  return seal;
}

bool ResidentSet::is_sealed(std::uint32_t slot) const {
  return std::atomic_ref(seal_word(slot)).load() != kEmpty;
}

void ResidentSet::remember_checked(std::uint32_t slot, std::uint64_t seal) const {
  if (!checked_seals_.empty()) checked_seals_[(key_ + slot) % checked_seals_.size()] = seal;
}

bool ResidentSet::is_intact(std::uint32_t slot) {
  std::uint64_t seal = std::atomic_ref(seal_word(slot)).load();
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
  std::atomic_ref(seal_word(slot)).compare_exchange_strong(seal, kEmpty);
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
  std::atomic_ref(seal_word(slot)).store(seal);
  region_->persist(std::as_bytes(std::span(&seal_word(slot), 1)));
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
