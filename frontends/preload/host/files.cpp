#include "frontends/preload/host/files.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <climits>

#include "base/copy.hpp"
#include "formats/tree/file_tree.hpp"
#include "frontends/preload/host/mappings.hpp"
#include "frontends/preload/host/stored_listing.hpp"
#include "frontends/preload/settings.hpp"

namespace forebay::preload {
namespace {

constexpr std::uint64_t kLongestRead = 0x7FFFF000;  // The kernel's own limit.

std::optional<FileStamp> stamp_of(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileStamp::of(status);
}

// 0 for a call that the kernel may refuse.
std::uint64_t total_size(const iovec* parts, int count) {
  if (parts == nullptr || count < 0 || count > IOV_MAX) return 0;
  std::uint64_t size = 0;
  for (const iovec& part : std::span(parts, count)) {
    if (part.iov_len > SSIZE_MAX || (part.iov_base == nullptr && part.iov_len > 0)) return 0;
    size = std::min(kLongestRead, size + part.iov_len);
  }
  return size;
}

void copy_from(Medium& medium, const BlockServer::Hold& hold, std::uint64_t offset,
               std::span<std::byte> into) {
  const Medium::Range from(hold.data + offset, into.size());
  const auto start = Clock::now();
  // A reader that jumps about has no read-ahead. A fault brings a little in anyway.
  if (hold.in_tier && into.size() > 128 * kKiB) medium.will_read(from);
  copy_bytes(from, into.data());
  if (hold.in_tier) medium.did_read({&from, 1}, start);
}

}  // namespace

Token Files::identify(const Name& name, int fd) noexcept {
  return process_.attempt(
      [&] {
        const std::optional<FileStamp> stamp = stamp_of(fd);
        if (!stamp) return kForeign;
        const std::filesystem::path& root = process_.roots()[name.root];
        if (*name.rest == '\0' || !is_named_like_lmdb(name.rest))
          return token_for(root, {name.rest, *stamp});
        const std::filesystem::path file = root / name.rest;
        return file.filename() == "lock.mdb" ? kForeign : token_for(file, {"", *stamp});
      },
      kForeign);
}

// A file that changed between runs calls for a new listing. A file that changed during this run
// does not, since it is likely to change again.
bool Files::is_outdated(const Listing& listing, const Opened& opened) const {
  const Listing::File* const file = listing.find(opened.name);
  const std::int64_t started_ns = process_.session().started_ns();
  return (file == nullptr || file->stamp != opened.stamp) && listing.made_ns() < started_ns &&
         opened.stamp.changed_ns < started_ns;
}

Token Files::token_for(const std::filesystem::path& root, const Opened& opened) {
  Process::Lock lock = process_.lock();
  const auto number =
      static_cast<std::size_t>(std::ranges::find(trees_, root, &Tree::root) - trees_.begin());
  Tree& tree = number < trees_.size() ? trees_[number] : trees_.emplace_back(Tree{root});
  if (tree.listing && is_outdated(*tree.listing, opened)) {
    Process::LazyDataset outdated = std::exchange(tree.served, {});
    tree.listing.reset();
    lock.unlock();
    outdated = {};
    lock.lock();
  }
  if (!dataset_of(tree, lock, &opened) || !tree.listing) return kForeign;

  const Listing::File* const file = tree.listing->find(opened.name);
  if (file != nullptr && file->stamp == opened.stamp) {
    return (number + 1) << 32U | static_cast<std::uint64_t>(file - tree.listing->files().data());
  }
  process_.note(fmt::format("files under {} that changed during the run were read from the source",
                            root.string()));
  return kForeign;
}

std::shared_ptr<ServedDataset> Files::dataset_of(Tree& tree, Process::Lock& lock,
                                                 const Opened* opened) {
  return process_.dataset_in(tree.served, lock, [&] {
    Process::Lock locked = process_.lock();
    std::shared_ptr<const Listing> listing = tree.listing;
    locked.unlock();
    ServedDataset::Setup setup = process_.setup(without_reordering(process_.options()));
    setup.open = [&](const Context& context) {
      const auto is_fresh = [&](const Listing& stored) {
        return opened == nullptr || !is_outdated(stored, *opened);
      };
      if (!listing || !is_fresh(*listing)) listing = find_listing(context, tree.root, is_fresh);
      return open_file_tree(tree.root, listing, context.io, *context.notes);
    };
    setup.arrived = std::bind_front(lay_on_mappings, std::ref(process_));
    setup.failed = [&root = tree.root](const Context& context) { discard_listing(context, root); };
    auto dataset = std::make_shared<ServedDataset>(setup);
    locked.lock();
    tree.listing = listing;
    return dataset;
  });
}

std::optional<Files::Served> Files::look_up(Token token, int fd) {
  Process::Lock lock = process_.lock();
  Tree& tree = trees_[(token >> 32U) - 1];
  const std::shared_ptr<ServedDataset> dataset = dataset_of(tree, lock, nullptr);
  const auto number = static_cast<std::uint32_t>(token);
  if (!dataset || !tree.listing || number >= tree.listing->files().size()) return std::nullopt;
  const Listing::File file = tree.listing->files()[number];
  lock.unlock();
  // On NFS or FUSE, fstat asks the server once the cached attributes have expired.
  const StallWatch::Wait wait(dataset->job().context.io.stalls.get(), tree.root.native());
  if (stamp_of(fd) != file.stamp) return std::nullopt;
  return Served{dataset, file};
}

ssize_t Files::read(Token token, int fd, const iovec* parts, int count, off_t offset,
                    std::uint32_t& pass) noexcept {
  const auto served = process_.attempt([&] { return look_up(token, fd); }, std::optional<Served>());
  if (!served) return kStale;
  const std::uint64_t file_size = served->file.stamp.size;
  const auto wanted = static_cast<off_t>(std::min(total_size(parts, count), file_size));
  // One step claims the bytes and moves the position, for all who share the descriptor.
  const off_t start = offset != kAtPosition ? offset : ::lseek(fd, wanted, SEEK_CUR) - wanted;
  if (wanted == 0 || start < 0) return kDeclined;

  const std::uint64_t size = std::min<std::uint64_t>(wanted, left_after(file_size, start));
  std::uint64_t done = 0;
  for (const iovec* part = parts; done < size; ++part) {
    const std::span into(static_cast<std::byte*>(part->iov_base),
                         std::min(part->iov_len, size - done));
    const std::uint64_t filled = process_.attempt(
        [&] { return fill(*served, fd, start + done, into, pass); }, std::uint64_t{0});
    done += filled;
    if (filled < into.size()) break;
  }
  const auto result = static_cast<ssize_t>(done);
  if (offset == kAtPosition && result < wanted) ::lseek(fd, result - wanted, SEEK_CUR);
  return done == 0 && size > 0 ? kDeclined : result;
}

std::uint64_t Files::fill(const Served& served, int fd, std::uint64_t offset,
                          std::span<std::byte> into, std::uint32_t& pass) const {
  const ServedDataset& dataset = *served.dataset;
  const BlockLayout& layout = dataset.job().order.layout();
  const std::uint64_t piece_bytes = dataset.job().dataset.index().largest_record_bytes();
  const Extent file{served.file.start, served.file.stamp.size};

  std::uint64_t done = 0;
  while (done < into.size()) {
    const std::uint64_t at = file.offset + offset + done;
    const Draw draw = dataset.stored_draw(at / piece_bytes);
    const Block& block = layout[draw.block];
    const std::uint64_t in_block = at - block.first_offset;
    std::uint64_t size = std::min(into.size() - done, block.source_bytes - in_block);
    const Access access{.id = draw.id,
                        .last_id = (at + size - 1) / piece_bytes,
                        .block = draw.block,
                        .bytes = size,
                        .first_id = file.offset / piece_bytes,
                        .end_id = divide_up(file.end(), piece_bytes),
                        .ends_file = at + size == file.end()};
    const SequenceDetector::Guess guess = dataset.sequences().note(access);
    const BlockServer::Hold hold = dataset.reach(guess, draw);
    if (hold) {
      copy_from(*dataset.job().context.medium, hold, in_block, into.subspan(done, size));
    } else {
      const ssize_t count =
          ::pread(fd, into.data() + done, size, static_cast<off_t>(offset + done));
      if (count <= 0) break;
      size = static_cast<std::uint64_t>(count);
    }
    process_.count_for(hold) += size;
    // The bytes that may pass unseen: few enough that the detector still sees a sequential reader.
    const std::uint64_t rest = std::min({block.source_bytes - in_block, file.end() - at,
                                         size + layout.block_bytes() / 8, size + kMiB});
    pass = !hold && guess.ahead ? static_cast<std::uint32_t>(rest - size) : 0;
    done += size;
  }
  return done;
}

void Files::mapped(Token token, const MapCall& call) noexcept {
  process_.attempt([&] {
    if (const auto served = look_up(token, call.fd))
      serve_mapping(process_, *served->dataset, served->file, call);
  });
}

void Files::opened_for_writing(int fd) noexcept {
  const std::optional<FileStamp> stamp = stamp_of(fd);
  if (!stamp) return;
  process_.overlays().release_file(stamp->inode);
  // A program that hides its copy of LMDB has read the header by now.
  process_.attempt([&] {
    const Process::Lock lock = process_.lock();
    for (const Tree& tree : trees_) {
      if (tree.listing && tree.listing->files().front().stamp == *stamp &&
          is_named_like_lmdb(tree.root))
        process_.note(why_not_served(tree.root));
    }
  });
}

}  // namespace forebay::preload
