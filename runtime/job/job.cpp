#include "runtime/job/job.hpp"

#include <fmt/core.h>

#include "base/url.hpp"
#include "runtime/job/cache_room.hpp"
#include "runtime/job/judge_cache.hpp"
#include "runtime/plan/sizes.hpp"
#include "runtime/ranks/ranks.hpp"

namespace forebay {
namespace {

Options options_for(Job::Purpose purpose, Options options) {
  // A program under the shim reads the files' own bytes.
  if (purpose == Job::Purpose::serve) options.shrink.reset();
  return options;
}

// Roughly how much of the dataset stays on this host, and is for its own ranks.
double kept_share(const Context& context, const Source& source) {
  const Options& options = context.options;
  const std::uint64_t room = options.dram.bytes / 2 +
                             (context.cache_verdict.is_useless() ? 0 : stated_cache_bytes(options));
  return std::min(1.0, static_cast<double>(room) / static_cast<double>(source.size())) *
         ranks_on_host(options).count / options.world_size.value_or(1);
}

void warn_of_other_results(const Format& format, const Context& context) try {
  if (context.cache() == nullptr) return;
  const CacheName own = cache_name_of(format, context.options);
  for (const CacheDirectory::Listed& file : context.cache()->files()) {
    if (!file.name.starts_with(own.family) || file.name.starts_with(own.stem)) continue;
    context.notes->warn(fmt::format(
        "{}: its samples differ from those that were cached under this `cache-key`, so all are "
        "computed again; give each dataset, and each version of it, a key of its own",
        format.files().name()));
  }
} catch (const Error&) {
  return;  // The job will meet the same error, and tell of it.
}

Dataset index_dataset(std::unique_ptr<Format> format, Context& context, Job::Purpose purpose,
                      std::unique_ptr<ScanSpool>& spool) {
  const Options& options = context.options;
  const Source& source = format->source();
  context.cache_verdict = judge_cache(context, *format);
  Dataset::Extras extras{.lists_classes = kind_of(options.order).needs_classes};
  const bool keeps_blocks =
      options.strategy == Strategy::automatic || options.strategy == Strategy::fixed;
  if (purpose != Job::Purpose::plan && keeps_blocks && !options.shrink &&
      !source.is_unpacked_copy() && !format->is_view() && format->frame_decoder() == nullptr &&
      !extras.lists_classes) {
    spool = std::make_unique<ScanSpool>(source, context, !context.cache_verdict.is_useless());
    extras.keeper = {std::bind_front(&ScanSpool::take, spool.get()), kept_share(context, source)};
  }
  if (format->is_computed() && !format->lasts_for_run()) warn_of_other_results(*format, context);
  // Only its blocks are worth keeping, and those only while they are in use.
  const CacheDirectory* const cache = format->lasts_for_run() ? nullptr : context.cache();
  return {std::move(format), cache, options, *context.notes, extras};
}

std::shared_ptr<const Producer> choose_producer(const Dataset& dataset, const RecordForm& records,
                                                const Options& options, Job::Purpose purpose) {
  if (const FrameDecoder* const frames = records.frames())
    return make_frame_producer(*frames, dataset.index(), options.dram.bytes);
  if (const Producer* const own = dataset.format().producer())
    return {std::shared_ptr<void>(), own};
  if (purpose == Job::Purpose::serve) return std::make_shared<Producer>(dataset.source());
  return make_packer(dataset.source(), dataset.index(), dataset.format().is_padded());
}

OrderedData ordered_data(const Dataset& dataset) {
  return {.index = &dataset.index(),
          .classes = dataset.classes(),
          .sorted_classes = dataset.survey().sorted_classes,
          .looks_shuffled = dataset.survey().looks_shuffled,
          .is_unpacked_copy = dataset.source().is_unpacked_copy(),
          .member_ends = dataset.format().member_ends(),
          .is_computed = dataset.format().is_computed()};
}

// Cuts the dataset into `layout`, unless `layout` already has blocks of this size.
BlockLayout& cut(const Job& job, std::uint64_t block_bytes, std::optional<BlockLayout>& layout) {
  if (layout && layout->block_bytes() == block_bytes) return *layout;
  return layout.emplace(job.dataset.index(), block_bytes);
}

OrderSpec choose_spec(const Job& job, const ResumeState* resumed,
                      std::optional<BlockLayout>& latest) {
  const auto measure = [&](std::uint64_t block_bytes) {
    BlockLayout& layout = cut(job, block_bytes, latest);
    job.producer->estimate_sizes(layout);
    return BlockStats::of(layout);
  };
  const Options& options = job.context.options;
  const bool keeps_sizes = resumed != nullptr && !resumed->is_outgrown_by(job.dataset);
  return choose_order(ordered_data(job.dataset), measure, job.batches.overheads,
                      keeps_sizes ? resumed->with_sizes(options) : options, *job.context.notes,
                      keeps_sizes ? std::optional(resumed->stripes()) : std::nullopt);
}

BlockStats own_blocks(const Job& job) {
  const BlockLayout& layout = job.order.layout();
  std::uint64_t source_bytes = 0;
  for (const BlockId block : job.slots.blocks()) source_bytes += layout[block].read_bytes;
  return {.records = job.order.shape().draws / job.spec.repeat,
          .blocks = job.slots.size(),
          .extents = layout.extent_count(),
          .block_bytes = layout.block_bytes(),
          .largest_block_bytes = layout.largest_cached_bytes(),
          .room_bytes = usual_room_bytes(layout),
          .total_bytes = job.slots.bytes(0, job.slots.size()),
          .source_bytes = source_bytes};
}

double reads_per_block(const Job& job, std::uint32_t staying) {
  const std::uint64_t streamed_bytes = job.slots.bytes(staying, job.slots.size());
  if (!job.spec.weights.empty() && streamed_bytes == 0) return 1;
  if ((kind_of(job.spec.order).reads_every_block && job.spec.weights.empty()) ||
      streamed_bytes == 0)
    return static_cast<double>(job.order.shape().visits) / job.slots.size();
  const BlockDeal& deal = job.order.deal();
  const std::vector<double> demand = deal.demand(job.order.lanes().first, job.order.lanes().own);
  double bytes = 0;
  for (const BlockId block : job.slots.blocks().subspan(staying)) {
    bytes += std::min(demand[block], static_cast<double>(deal.sub_datasets())) *
             static_cast<double>(job.order.layout().slot_bytes(block));
  }
  return bytes / static_cast<double>(streamed_bytes);
}

std::uint64_t file_bytes_of(const Job& job) {
  if (job.dataset.format().is_padded()) return job.dataset.index().stored_bytes();
  std::uint64_t bytes = 0;
  for (const Block& block : job.order.layout().file_blocks()) bytes += block.read_bytes;
  return bytes;
}

// The result refers to the job.
Workload workload_of(const Job& job) {
  const Options& options = job.context.options;
  const Source& source = job.dataset.source();
  const Index& index = job.dataset.index();
  const BlockLayout& layout = job.order.layout();
  const BlockDeal& deal = job.order.deal();
  const BlockStats blocks = own_blocks(job);
  const auto own_share = [&](std::uint64_t bytes) {
    return scale(bytes, blocks.records, index.records());
  };
  Overheads overheads = job.batches.overheads;
  const bool has_tables =
      std::ranges::any_of(layout.blocks(), [](const Block& block) { return block.has_table != 0; });
  if (!has_tables && job.dataset.format().producer() == nullptr) overheads.producer_bytes = 0;
  if (const FrameDecoder* const frames = job.batches.records.frames())
    overheads.producer_bytes = frame_producer_bytes(*frames, index, options.dram.bytes, &layout);
  overheads.order_bytes = (layout.size() - blocks.blocks) * sizeof(Block) + deal.table_bytes();
  std::uint32_t preloaded_slots = 0;
  for (const BlockId block : deal.preloaded_blocks())
    preloaded_slots = std::max(preloaded_slots, job.slots.slot_of(block) + 1);
  const std::uint32_t neighbours =
      job.context.medium->traits().is_shared ? ranks_on_host(options).count : 1;
  return {
      .options = options,
      .overheads = overheads,
      .blocks = blocks,
      .payload_bytes = own_share(index.payload_bytes()),
      .file_bytes = own_share(file_bytes_of(job)),
      .sub_dataset_bytes = job.spec.sub_dataset_bytes,
      .files = own_share(job.dataset.format().files().size()),
      .packs_small_files = job.context.cache_verdict.packs_small_files,
      .is_computed = job.dataset.format().is_computed(),
      .has_sampled_sizes = layout.has_sampled_sizes(),
      .is_remote = is_url(source.name()) && !source.is_unpacked_copy(),
      .sub_datasets = deal.sub_datasets(),
      .batches = job.order.shape().batches,
      .reads_per_block = std::bind_front(reads_per_block, std::cref(job)),
      .roll = deal.roll(),
      .open_bytes = job.order.ordering().most_open_bytes(),
      .preloaded_bytes = job.slots.bytes(0, preloaded_slots),
      .slot_bytes = std::bind_front(&SlotTable::bytes, &job.slots, 0),
      .resident_within =
          [&job](std::uint64_t bytes) { return job.resident_file.count_within(bytes, job.slots); },
      .read_ahead_bytes = job.producer->most_pending_bytes(),
      .cpus = own_cpus(options),
      .neighbours = neighbours,
      .neighbours_open_bytes =
          neighbours > 1 ? job.order.lanes().own * deal.most_open_bytes_in_any_lane() : 0};
}

void note_launch(const Context& context, bool are_ranks_stated) {
  if (const auto launch = launch_of(context.options); launch && launch->world_size > 1) {
    if (launch->launcher.empty()) return;
    context.notes->note(fmt::format("this is rank {} of {}, as {} says", launch->rank,
                                    launch->world_size, launch->launcher));
  } else if (const auto note = are_ranks_stated ? std::nullopt : note_on_lone_task()) {
    context.notes->note(*note);
  }
}

}  // namespace

Job::Job(const FormatOpener& open, const Options& options, Platform platform, Purpose purpose,
         const ResumeState* resumed)
    : Job(open, options, std::move(platform), purpose, resumed, std::nullopt) {}

Job::Job(const FormatOpener& open, const Options& options, Platform platform, Purpose purpose,
         const ResumeState* resumed, std::optional<BlockLayout> latest)
    : context(options_for(purpose, options), std::move(platform),
              purpose == Purpose::plan ? CacheDirectory::Eviction::forbidden
                                       : CacheDirectory::Eviction::allowed),
      dataset(index_dataset(open(context), context, purpose, spool)),
      batches(dataset, context),
      producer(choose_producer(dataset, batches.records, context.options, purpose)),
      spec(choose_spec(*this, resumed, latest)),
      order(ordered_data(dataset), spec, Rank::stated_in(context.options),
            std::move(cut(*this, spec.block_bytes, latest)), *producer),
      resident_file(ResidentFile::choose(order, dataset, batches.records, context)),
      slots(resident_file.own_slots(order)),
      workload(workload_of(*this)) {
  require_workable_budgets(workload, stated_block_room(context, dataset), dataset.cached_bytes());
  note_launch(context, options.world_size.has_value());
  if (workload.batches == 0) {
    context.notes->warn(fmt::format(
        "epochs are empty: `drop-last` is set, and their {} records do not fill a batch",
        order.shape().draws));
  }
}

}  // namespace forebay
