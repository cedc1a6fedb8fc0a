#include "frontends/preload/host/mappings.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace forebay::preload {
namespace {

// A new mapping waits for this much to be read or copied.
constexpr std::uint64_t kAwaitedBytes = 64 * kMiB;

void count_as_served(Process& process, std::uint64_t bytes) {
  process.session().counters().from_tier += bytes;
  process.session().counters().from_source -= bytes;
}

void cover(Process& process, const ServedDataset& dataset, Extent pages) {
  const BlockLayout& layout = dataset.job().order.layout();
  const BlockId last = layout.block_at(pages.end() - 1);
  std::uint64_t awaited_bytes = 0;
  std::vector<BlockId> later;
  for (BlockId block = layout.block_at(pages.offset); block <= last; ++block) {
    if (!dataset.cache().is_resident(block)) continue;
    const bool is_sealed = dataset.cache().is_sealed(block);
    if (!is_sealed && awaited_bytes >= kAwaitedBytes) {
      later.push_back(block);
      continue;
    }
    awaited_bytes += is_sealed ? 0 : layout[block].source_bytes;
    const BlockServer::Hold hold = dataset.server().touch(block);
    if (hold && hold.stays) lay_on_mappings(process, dataset.job(), block, hold.data);
  }
  for (const BlockId block : later) dataset.server().fill_later(block);
}

// A copy of a file in memory; or none, unless the resident set can give all of it.
UniqueFd copy_from_cache(const ServedDataset& dataset, Extent file) {
  const BlockLayout& layout = dataset.job().order.layout();
  UniqueFd copy = memory_file("forebay-copy", file.size);
  for (std::uint64_t at = file.offset; at < file.end();) {
    const BlockId number = layout.block_at(at);
    const Block& block = layout[number];
    const BlockServer::Hold hold = dataset.server().touch(number);
    const std::uint64_t size = std::min(file.end(), block.first_offset + block.source_bytes) - at;
    if (!hold || ::write(copy.get(), hold.data + (at - block.first_offset), size) !=
                     static_cast<ssize_t>(size))
      return UniqueFd();
    at += size;
  }
  return copy;
}

// The cache cannot lie under a mapping that the program may write to, as PyTorch's are. A copy of
// the whole file can, and then behaves as the file would, whatever the program does with it.
void replace_with_copy(Process& process, const ServedDataset& dataset, const Listing::File& file,
                       const MapCall& call, const Overlays::Mapped& mapped) {
  if (file.stamp.size > kAwaitedBytes ||
      !process.overlays().add_copy(mapped, file.stamp.size, process.options().dram.bytes / 8))
    return;
  const UniqueFd copy = copy_from_cache(dataset, {file.start, file.stamp.size});
  if (copy && ::mmap(call.address, call.size, call.protection, MAP_PRIVATE | MAP_FIXED, copy.get(),
                     call.offset) != MAP_FAILED) {
    count_as_served(process, mapped.in_source.size);
  } else {
    process.overlays().release(call.address, call.size);
  }
}

}  // namespace

void serve_mapping(Process& process, const ServedDataset& dataset, const Listing::File& file,
                   const MapCall& call) {
  const std::uint64_t size =
      std::min(round_up(call.size), left_after(round_up(file.stamp.size), call.offset));
  const Overlays::Mapped mapped{.address = static_cast<std::byte*>(call.address),
                                .in_source = {file.start + call.offset, size},
                                .is_shared = (call.flags & MAP_SHARED) != 0,
                                .inode = file.stamp.inode,
                                .tree = dataset.job().dataset.key()};
  if (size == 0) return;
  process.session().counters().from_source += size;
  if (call.protection != PROT_READ) return replace_with_copy(process, dataset, file, call, mapped);
  if (process.overlays().add(mapped, call.fd, call.offset, MADV_NORMAL))
    cover(process, dataset, mapped.in_source);
}

void lay_on_mappings(Process& process, const Job& job, BlockId block, const std::byte* data) {
  count_as_served(
      process, process.overlays().lay_on_all(job.dataset.key(), job.order.layout(), block, data));
}

}  // namespace forebay::preload
