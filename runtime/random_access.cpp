#include "runtime/random_access.hpp"

#include "base/options/table.hpp"

namespace forebay {
namespace {

Options for_single_records(Options options) {
  options.order = Order::stored;
  options.batch_size = 1;
  options.repeat = 1;
  options.device = "cpu";
  return as_only_rank(options);
}

}  // namespace

RandomAccess::RandomAccess(const FormatOpener& open, const Options& options,
                           const Platform& platform)
    : job_(open, for_single_records(options), platform, Job::Purpose::load),
      memory_(allocate_block_memory(job_)),
      addresses_(job_.order.layout().size()),
      changes_(job_, *memory_.cache),
      singles_(job_.batches.records.open(job_.batches.overheads.single_read_bytes)),
      bad_records_(job_.dataset.format(), OnError::fail, *job_.context.notes),
      fields_(job_.batches.staged_fields(false)),
      staged_(nullptr, fields_, 1, job_.dataset.index().largest_record_bytes()) {
  if (const ImageTransform* const transform = job_.batches.images.get()) {
    images_.emplace(ImageStage::Setup{*transform, job_.dataset.decoder().fields(),
                                      job_.dataset.index().largest_record_bytes(), bad_records_,
                                      *job_.context.notes, nullptr});
  }
}

bool RandomAccess::is_in_memory(RecordId id) const {
  const BlockId block = job_.order.layout().block_at(job_.dataset.index().extent(id).offset);
  return addresses_[block] != nullptr || single_id_ == id;
}

void RandomAccess::fetch(RecordId id) {
  changes_.require_none();
  const Extent extent = job_.dataset.index().extent(id);
  if (single_id_ == id || address_of(job_.order.layout().block_at(extent.offset)) != nullptr)
    return;
  single_ = singles_->copy(extent);
  single_id_ = id;
}

const StagedBatch& RandomAccess::read(RecordId id, std::uint64_t epoch) {
  fetch(id);
  const Index& index = job_.dataset.index();
  if (++reads_ % kItemsBetweenDrops == 0) index.drop_pages();
  const Extent extent = index.extent(id);
  if (images_) {
    parse(id, images_->begin(1, extent.size));
    const ImageStage::Origin origin{id, extent.offset, job_.batches.images->seed_of(epoch, id)};
    images_->finish({&origin, 1}, staged_);
  } else {
    staged_.begin(1, extent.size);
    parse(id, staged_);
  }
  staged_.send();
  return staged_;
}

void RandomAccess::parse(RecordId id, StagedBatch& into) {
  const Extent extent = job_.dataset.index().extent(id);
  const BlockLayout& layout = job_.order.layout();
  const BlockId block = layout.block_at(extent.offset);
  const Bytes bytes =
      single_id_ == id ? Bytes(single_) : layout.find_record(block, addresses_[block], id, extent);
  try {
    into.end_record(id, job_.batches.records.decoder().decode({bytes, extent.offset}, into));
  } catch (const BadRecord& bad) {
    bad_records_.meet(id, extent.offset, bad);
  }
}

const std::byte* RandomAccess::address_of(BlockId block) {
  if (addresses_[block] != nullptr || !memory_.cache->stays(block) || too_large_.contains(block))
    return addresses_[block];
  Fetcher fetcher(memory_.for_fetcher(job_));
  std::byte* data = fetcher.fetch_to_stay(block, block).address.data;
  while (!fetcher.is_idle()) {
    const std::span<const Fetcher::Arrival> arrivals = fetcher.advance(true);
    if (arrivals.empty()) continue;
    if (arrivals[0].error) std::rethrow_exception(arrivals[0].error);
    data = arrivals[0].has_outgrown ? fetcher.fetch_to_stay(block, block).address.data
                                    : arrivals[0].address.data;
  }
  // A forked worker ends by _exit, which would lose a block that is not yet sealed.
  if (fetcher.has_read()) memory_.cache->settle();
  // Or each of its records would have the whole block made again.
  if (fetcher.is_too_large_to_stay(block)) too_large_.insert(block);
  return addresses_[block] = data;
}

}  // namespace forebay
