#include "runtime/job/cache_room.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"
#include "cache/resident_set.hpp"

namespace forebay {
namespace {

void comment_on_room(const Job& job, std::uint64_t room_bytes, bool expects_all) {
  Notes& notes = *job.context.notes;
  const Medium& medium = *job.context.medium;
  const std::uint64_t expected =
      std::min(stated_block_room(job.context, job.dataset) / job.workload.neighbours,
               job.workload.blocks.total_bytes);
  // A little goes to other small files, such as a listing.
  const bool is_short = room_bytes < expected - expected / 16;
  if (is_short && !expects_all) {
    notes.note(
        fmt::format("the datasets opened earlier leave {} of the cache for {}; raise `cache-size`, "
                    "or name fewer",
                    format_size(room_bytes), job.dataset.name()));
  } else if (is_short) {
    notes.warn(fmt::format(
        "the cache has room for only {}: {} is short of space, or other jobs hold the rest; free "
        "some space, or allow for every job in `cache-size`",
        format_size(room_bytes),
        medium.free_bytes() < expected ? medium.traits().description : "its file system"));
  } else if (room_bytes < ResidentSet::file_bytes(job.slots, 1)) {
    notes.note("`cache-size` is too small for a single block, so none is cached");
  }
}

CacheRoom room_now(const Job& job, const std::optional<ShimBudget>& shim) {
  const Context& context = job.context;
  const Source& source = job.dataset.source();
  const CacheDirectory* const cache = context.cache();
  const Medium::Traits& medium = context.medium->traits();
  const Strategy strategy = context.options.strategy;
  if ((medium.is_shared && cache == nullptr) || strategy == Strategy::none) return {};
  if (context.cache_verdict.is_useless()) {
    context.notes->note(context.cache_verdict.why_useless);
    return {};
  }
  if (medium.is_shared && !medium.is_timed && !source.is_unpacked_copy() &&
      !context.cache_verdict.packs_small_files && source.is_on_device(cache->device())) {
    context.notes->note(
        fmt::format("the cache, {}, is on the dataset's own device, and so no faster; is the fast "
                    "tier mounted there?",
                    cache->path().parent_path().string()));
  }
  try {
    CacheRoom room =
        medium.is_shared
            ? cache->room_for(strategy == Strategy::sliding ? "" : job.resident_file.name)
            : CacheRoom{std::min(left_after(stated_block_room(context, job.dataset),
                                            shim ? shim->private_tier_bytes : 0),
                                 context.medium->free_bytes())};
    // The host's other ranks need sets of their own.
    if (job.dataset.format().cache_scope() == Format::Scope::loader)
      room.bytes =
          std::min(room.bytes, stated_block_room(context, job.dataset) / job.workload.neighbours);
    comment_on_room(job, room.bytes, !shim || shim->is_first);
    return room;
  } catch (const Error& error) {
    context.notes->warn(fmt::format("going on without a cache: {}", error.what()));
    return {};
  }
}

}  // namespace

std::uint64_t stated_block_room(const Context& context, const Dataset& dataset) {
  if (context.cache_verdict.is_useless()) return 0;
  return round_down(left_after(stated_cache_bytes(context.options), dataset.cached_bytes()));
}

Plan plan_now(const Job& job, std::optional<ShimBudget> shim) {
  Workload workload = job.workload;
  workload.shim = shim;
  return {workload, place(workload, room_now(job, shim))};
}

void warn_of_single_reads(const Job& job, const Placement& placement) {
  Notes& notes = *job.context.notes;
  const std::uint64_t staying = placement.resident_bytes + placement.dram_resident_bytes;
  if (staying < job.workload.preloaded_bytes) {
    notes.warn(fmt::format(
        "{}: the classes that must be at hand take {}, and only {} stays cached, so the rest is "
        "read a record at a time, which is slow on a disk; raise `cache-size` or `dram`, or {}",
        job.dataset.name(), format_size(job.workload.preloaded_bytes), format_size(staying),
        job.order.deal().how_to_preload_less()));
  }
  if (placement.streams()) return;
  // In file order, a visit overlaps only its neighbours and a stray or two.
  constexpr std::uint64_t kMostVisitsInFileOrder = 4;
  const Order order = job.spec.order;
  const bool jumps = order == Order::stored && job.spec.lanes == 1 &&
                     job.order.ordering().most_open_visits() > kMostVisitsInFileOrder;
  const char* const cause = order == Order::full ? "a full shuffle needs every block at once"
                            : jumps              ? "stored order jumps about the file"
                                                 : "the window is smaller than planned";
  notes.warn(fmt::format(
      "{}: {}, so records that are not cached are read one at a time, which is slow on a disk; {}",
      job.dataset.name(), cause, how_to_stream(order)));
}

}  // namespace forebay
