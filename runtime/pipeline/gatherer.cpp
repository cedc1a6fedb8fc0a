#include "runtime/pipeline/gatherer.hpp"

namespace forebay {

Gatherer::Gatherer(const Setup& setup)
    : setup_(setup),
      shape_(setup.schedule.shape()),
      ahead_(setup.dataset.index(), setup.layout, setup.schedule, setup.marks),
      images_(setup.images) {}

void Gatherer::run() {
  while (true) {
    const BatchRing::Claim claim = setup_.ring.claim();
    first_outcome_ = claim.first;
    first_gathered_ = end_gathered_ = shape_.first_draw_of(claim.first);
    for (std::uint64_t batch = claim.first; batch < claim.end; ++batch) {
      BatchRing::Outcome outcome;
      try {
        setup_.changes.require_none();
        outcome.batch = gather(batch, claim.end);
      } catch (const std::exception&) {
        outcome.error = std::current_exception();
      }
      outcomes_.push_back(std::move(outcome));
      // Past any draws that `drop-last` leaves out.
      end_gathered_ = shape_.first_draw_of(batch + 1);
    }
    hand_over();
  }
}

std::unique_ptr<StagedBatch> Gatherer::gather(std::uint64_t batch, std::uint64_t end_batch) {
  if (batch / shape_.batches != epoch_) {
    hand_over();
    epoch_ = batch / shape_.batches;
  }
  ahead_.begin(batch, end_batch);
  const std::size_t count = ahead_.records().size();
  std::uint64_t stored_bytes = 0;
  for (const LocatedRecord& record : ahead_.records()) stored_bytes += record.extent.size;

  if (!setup_.pool.is_ordinary(stored_bytes)) {
    // The budget has room for only one such batch.
    hand_over();
    setup_.ring.wait_until_next(batch);
  }
  std::unique_ptr<StagedBatch> staged = setup_.pool.take(stored_bytes);
  if (!images_) staged->begin(count, stored_bytes);
  StagedBatch& parsed = images_ ? images_->begin(count, stored_bytes) : *staged;

  const std::uint64_t first_draw = shape_.first_draw_of(batch);
  const std::size_t unpadded = shape_.unpadded(batch % shape_.batches);
  for (std::size_t done = 0; done < count;) {
    if (ahead_.locate() <= done) {
      hand_over();
      const auto start = Clock::now();
      setup_.marks.wait_for_ready(first_draw + done);
      work_.source_seconds += seconds_since(start);
    }
    if (done == unpadded) parsed.begin_padding();
    const std::size_t end = std::min(done < unpadded ? unpadded : count, ahead_.locate());
    gather_part(done, end, parsed);
    done = end;
    end_gathered_ = first_draw + done;
  }
  decode_images(batch % shape_.batches, *staged);
  staged->send();
  return staged;
}

void Gatherer::decode_images(std::uint64_t batch_in_epoch, StagedBatch& staged) {
  if (!images_) return;
  hand_over();
  std::vector<ImageStage::Origin> origins;
  for (std::size_t i = 0; i < ahead_.records().size(); ++i) {
    origins.push_back(
        {public_id(i), ahead_.records()[i].extent.offset,
         images_->transform().seed_of(setup_.schedule.first_epoch() + epoch_,
                                      shape_.lanes.global_number(batch_in_epoch, i))});
  }
  images_->finish(origins, staged);
}

void Gatherer::gather_part(std::size_t first, std::size_t end, StagedBatch& staged) {
  const bool tells_medium = setup_.pages_in_records || setup_.medium.traits().is_timed;
  missing_.clear();
  in_tier_.clear();
  for (std::size_t i = first; i < end; ++i) {
    const LocatedRecord& record = ahead_.records()[i];
    if (record.data == nullptr) {
      missing_.push_back(i);
    } else if (record.in_tier) {
      work_.cache_read_bytes += record.extent.size;
      if (tells_medium) in_tier_.emplace_back(record.data, record.extent.size);
    }
  }
  if (setup_.pages_in_records) {
    for (const Medium::Range record : in_tier_) setup_.medium.will_read(record);
  }
  const auto start = in_tier_.empty() ? Clock::time_point() : Clock::now();
  missing_.empty() ? decode_from_memory(first, end, staged) : read_singly(first, end, staged);
  // Single reads say nothing of how fast this host can load.
  if (!in_tier_.empty()) setup_.medium.did_read(in_tier_, missing_.empty() ? start : Clock::now());
}

void Gatherer::decode_from_memory(std::size_t first, std::size_t end, StagedBatch& staged) {
  const std::span<const Slice> slices = setup_.decoder.slices();
  columns_.clear();
  for (const Slice& slice : slices)
    columns_.push_back(staged.add_alike(columns_.size(), slice, end - first));
  const std::span<const LocatedRecord> records = ahead_.records();
  for (std::size_t i = first; i < end; ++i) {
    ahead_.prefetch_past(i);
    if (slices.empty()) {
      decode(i, bytes_of(i), staged);
      continue;
    }
    for (std::size_t field = 0; field < slices.size(); ++field) {
      const Slice& slice = slices[field];
      staged.copy({records[i].data + slice.offset, slice.size_bytes},
                  columns_[field] + (i - first) * slice.size_bytes);
    }
    staged.end_record(public_id(i), records[i].extent.size);
  }
}

void Gatherer::read_singly(std::size_t first, std::size_t end, StagedBatch& staged) {
  hand_over();
  const auto start = Clock::now();
  const std::lock_guard lock(setup_.singles.mutex);
  RecordReader& reader = *setup_.singles.reader;
  const std::uint64_t read_before = reader.bytes_read();

  std::size_t next = first;
  const auto decode_until = [&](std::size_t stop) {
    for (; next < stop; ++next) decode(next, bytes_of(next), staged);
  };
  reader.read(
      missing_.size(), [&](std::uint64_t i) { return ahead_.records()[missing_[i]].extent; },
      [&](std::uint64_t i, std::span<const std::byte> bytes) {
        setup_.marks.throw_if_stopped();
        decode_until(missing_[i]);
        decode(next++, bytes, staged);
      });
  decode_until(end);

  work_.disk_bytes += reader.bytes_read() - read_before;
  work_.single_reads += missing_.size();
  work_.source_seconds += seconds_since(start);
}

void Gatherer::decode(std::size_t index, Bytes bytes, StagedBatch& staged) const {
  const std::uint64_t offset = ahead_.records()[index].extent.offset;
  const std::uint64_t id = public_id(index);
  try {
    staged.end_record(id, setup_.decoder.decode({bytes, offset}, staged));
  } catch (const BadRecord& bad) {
    setup_.bad_records.meet(id, offset, bad);
  }
}

void Gatherer::hand_over() {
  // The counters first: once the trainer has an epoch's last batch, it may ask for the totals.
  setup_.counters.add(epoch_, std::exchange(work_, {}));
  setup_.marks.add_gathered(std::exchange(first_gathered_, end_gathered_), end_gathered_);
  if (outcomes_.empty()) return;
  setup_.ring.publish(first_outcome_, outcomes_);
  first_outcome_ += outcomes_.size();
  outcomes_.clear();
}

}  // namespace forebay
