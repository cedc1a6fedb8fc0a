#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "forebay/forebay.h"
#include "forebay/loader.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct forebay_options {
  forebay::Options options;
};

struct forebay_loader {
  forebay::Loader loader;
  std::optional<forebay::Epoch> epoch{};
  std::string note{};
  std::string state{};
};

struct forebay_batch {
  forebay::Batch batch;
  std::vector<std::string> field_names{};
};
// NOLINTEND(readability-identifier-naming)

namespace {

using forebay::ElementType;
static_assert(FOREBAY_UINT8 == static_cast<int>(ElementType::uint8) &&
              FOREBAY_FLOAT32 == static_cast<int>(ElementType::float32) &&
              FOREBAY_COMPLEX128 == static_cast<int>(ElementType::complex128));

// Of fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 8192> message;

forebay_status status_for(const std::exception& error) {
  if (dynamic_cast<const forebay::OptionError*>(&error) != nullptr) return FOREBAY_OPTION_ERROR;
  if (dynamic_cast<const forebay::DataError*>(&error) != nullptr) return FOREBAY_DATA_ERROR;
  if (dynamic_cast<const forebay::DeviceError*>(&error) != nullptr) return FOREBAY_DEVICE_ERROR;
  return FOREBAY_ERROR;
}

template <class Action>
forebay_status translated(Action action) {
  try {
    action();
    return FOREBAY_OK;
  } catch (const std::exception& error) {
    std::snprintf(message.data(), message.size(), "%s", error.what());
    return status_for(error);
  }
}

forebay_tensor describe(const forebay::Tensor& field, std::span<const std::byte> bytes,
                        std::span<const std::int64_t> shape) {
  return {bytes.data(), bytes.size(), static_cast<forebay_element_type>(field.type()),
          shape.size(), shape.data(), nullptr};
}

}  // namespace

const char* forebay_error_message() { return message.data(); }

forebay_status forebay_options_create(forebay_options** options) {
  return translated([&] { *options = new forebay_options{}; });
}

forebay_status forebay_options_from_environment(forebay_options** options) {
  return translated([&] { *options = new forebay_options{forebay::Options::from_environment()}; });
}

forebay_status forebay_options_set(forebay_options* options, const char* name, const char* value) {
  return translated([&] { options->options.set(name, value); });
}

void forebay_options_destroy(forebay_options* options) { delete options; }

forebay_status forebay_loader_create(const char* dataset, const forebay_options* options,
                                     forebay_loader** loader) {
  return translated([&] {
    *loader = new forebay_loader{
        forebay::Loader(dataset, options != nullptr ? options->options : forebay::Options{})};
  });
}

forebay_status forebay_loader_resume(const char* dataset, const forebay_options* options,
                                     const char* state, forebay_loader** loader) {
  return translated([&] {
    *loader = new forebay_loader{forebay::Loader(
        dataset, options != nullptr ? options->options : forebay::Options{}, state)};
  });
}

void forebay_loader_destroy(forebay_loader* loader) { delete loader; }

uint64_t forebay_loader_records(const forebay_loader* loader) { return loader->loader.records(); }

uint64_t forebay_loader_batches_per_epoch(const forebay_loader* loader) {
  return loader->loader.batches_per_epoch();
}

forebay_status forebay_loader_start_epoch(forebay_loader* loader, uint64_t number, void* stream) {
  return translated([&] { loader->epoch = loader->loader.epoch(number, stream); });
}

forebay_status forebay_loader_next(forebay_loader* loader, forebay_batch** batch) {
  return translated([&] {
    if (!loader->epoch)
      throw forebay::Error("no epoch is under way; call forebay_loader_start_epoch first");
    std::optional<forebay::Batch> next = loader->epoch->next();
    std::unique_ptr<forebay_batch> result;
    if (next) {
      result = std::make_unique<forebay_batch>(forebay_batch{std::move(*next)});
      for (const forebay::Tensor& field : result->batch.fields())
        result->field_names.emplace_back(field.name());
    }
    *batch = result.release();
  });
}

uint64_t forebay_loader_next_epoch(const forebay_loader* loader) {
  return loader->loader.next_epoch();
}

forebay_status forebay_loader_state(forebay_loader* loader, const char** state) {
  return translated([&] { *state = (loader->state = loader->loader.state()).c_str(); });
}

void forebay_loader_stats(const forebay_loader* loader, forebay_epoch_stats* stats, size_t size) {
  const forebay::EpochStats from = loader->loader.stats();
  const forebay_epoch_stats all{
      from.records,    from.bytes,        from.seconds,          from.stall_seconds,
      from.disk_bytes, from.hit_bytes,    from.cache_read_bytes, from.cache_written_bytes,
      from.skipped,    from.single_reads, from.source_seconds};
  std::memset(stats, 0, size);
  std::memcpy(stats, &all, std::min(size, sizeof all));
}

const char* forebay_loader_note(forebay_loader* loader, size_t index) {
  const char* note = nullptr;
  translated([&] {
    const std::vector<std::string> notes = loader->loader.notes();
    if (index < notes.size()) note = (loader->note = notes[index]).c_str();
  });
  return note;
}

size_t forebay_batch_size(const forebay_batch* batch) { return batch->batch.size(); }

size_t forebay_batch_padding(const forebay_batch* batch) { return batch->batch.padding(); }

const uint64_t* forebay_batch_ids(const forebay_batch* batch) { return batch->batch.ids().data(); }

const char* forebay_batch_field_name(const forebay_batch* batch, size_t index) {
  return index < batch->field_names.size() ? batch->field_names[index].c_str() : nullptr;
}

forebay_status forebay_batch_field(const forebay_batch* batch, const char* name,
                                   forebay_tensor* tensor) {
  return translated([&] {
    const forebay::Tensor field = batch->batch[name];
    *tensor = describe(field, {static_cast<const std::byte*>(field.data()), field.size_bytes()},
                       field.shape());
    if (!field.dense()) tensor->offsets = field.offsets().data();
  });
}

forebay_status forebay_batch_record(const forebay_batch* batch, const char* name, size_t index,
                                    forebay_tensor* tensor) {
  return translated([&] {
    const forebay::Tensor field = batch->batch[name];
    if (index >= batch->batch.size()) {
      throw forebay::Error(fmt::format("there is no record {} in a batch of {}; count from 0",
                                       index, batch->batch.size()));
    }
    *tensor = describe(field, field.record(index), field.record_shape(index));
  });
}

forebay_status forebay_batch_use_on(const forebay_batch* batch, void* stream) {
  return translated([&] { batch->batch.use_on(stream); });
}

void forebay_batch_destroy(forebay_batch* batch) { delete batch; }
