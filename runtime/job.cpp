#include "runtime/job.hpp"

#include <fmt/core.h>

#include "base/image_options.hpp"
#include "base/option_table.hpp"
#include "cache/resident_set.hpp"
#include "forebay/error.hpp"
#include "formats/survey/field_choice.hpp"

namespace forebay {
namespace {

// A lot, the count of its draws, and its grants in the epochs in flight.
constexpr std::uint64_t kTablesPerLot = 96;

CacheDirectory::FreeBytes free_bytes_of(const Medium& medium) {
  if (!medium.traits().is_shared) return {};
  return [&medium] { return medium.free_bytes(); };
}

// The blocks in use and as many again, within half of the memory.
std::uint64_t bytes_to_page_ahead(const Parts& parts, const Source& source,
                                  const Ordering& ordering) {
  if (!parts.medium->traits().is_paged) return 0;
  const std::uint64_t in_use = ordering.most_open_bytes();
  const std::uint64_t memory = parts.available_memory();
  if (in_use > memory - memory / 4) return 0;
  return std::clamp(memory / 2, in_use, 2 * in_use + source.read_ahead_bytes());
}

std::unique_ptr<ImageTransform> transform_for(const Dataset& dataset, const Options& options,
                                              Notes& notes) {
  if (!decodes_images(options)) return nullptr;
  const std::span<const FieldSpec> fields = dataset.decoder().fields();
  if (options.raw) {
    notes.warn("the image options do nothing, since records are delivered as they are stored");
  } else if (ImageTransform::is_left_out(options, fields, dataset.survey())) {
    notes.note("the image options do nothing, since `fields` leaves the image out");
  } else {
    return std::make_unique<ImageTransform>(options, fields, dataset.survey(), dataset.name());
  }
  return nullptr;
}

// A batch of images is staged twice: parsed, and then decoded.
std::vector<FieldSpec> fields_to_budget(const Dataset& dataset, const ImageTransform* images) {
  std::vector<FieldSpec> fields;
  if (images != nullptr) fields = images->fields_with(images->type());
  std::ranges::copy(dataset.parser().fields(), std::back_inserter(fields));
  // Leaving fields out does not change the computed sizes; but the name takes room of its own.
  for (const FieldSpec& field : dataset.decoder().fields()) {
    if (field.name == kNameField && !find_field(dataset.parser().fields(), field.name))
      fields.push_back(field);
  }
  return fields;
}

}  // namespace

Job::Job(const OpenFormat& open, const Options& options, Parts parts, CacheDirectory::Role role)
    : options_(with_ranks(options)),
      local_ranks_(ranks_on_host(options_)),
      cpus_(own_cpus(options_)),
      parts_(std::move(parts)),
      cache_(open_cache(options_, role, notes(), free_bytes_of(medium()))),
      dataset_(index(open(*this), role)),
      image_transform_(transform_for(dataset_, options_, notes())),
      overheads_(dataset_.index(), fields_to_budget(dataset_, image_transform()), options_),
      arrangement_(dataset_, overheads_, options_, notes()),
      ranking_(layout().block_sizes(), own_demand()),
      geometry_(own_geometry()),
      residence_(choose_residence()),
      page_ahead_bytes_(bytes_to_page_ahead(parts_, dataset_.source(), ordering())) {
  const Balance* const balance = arrangement_.balance();
  overheads_.order_bytes = (layout().blocks().size() - ranking_.size()) * sizeof(Block) +
                           (balance != nullptr ? balance->lots.size() * kTablesPerLot : 0);
  require_workable_budgets(plan_inputs(), stated_tier_bytes(), kept_bytes());

  if (const auto launch = launch_of(options_); launch && launch->world_size > 1) {
    if (!launch->launcher.empty()) {
      notes().note(fmt::format("this is rank {} of {}, as {} says", launch->rank,
                               launch->world_size, launch->launcher));
    }
  } else if (const auto note = options.world_size ? std::nullopt : note_on_lone_task()) {
    notes().note(*note);
  }
  if (epoch_shape().batches == 0) {
    notes().warn(fmt::format(
        "epochs are empty: `drop-last` is set, and their {} records do not fill a batch",
        epoch_shape().draws));
  }
}

Dataset Job::index(std::unique_ptr<Format> format, CacheDirectory::Role role) {
  const Source& source = format->source();
  const bool keeps_blocks =
      options_.strategy == Strategy::automatic || options_.strategy == Strategy::fixed;
  if (role == CacheDirectory::Role::guest || !keeps_blocks || source.is_unpacked_copy() ||
      options_.order == Order::balanced)
    return {std::move(format), cache(), options_, notes()};

  const bool is_shared = medium().traits().is_shared;
  const bool has_files = is_shared && cache_ && !shuns_cache(source);
  Options foreseen = options_;
  if (is_shared && !has_files) foreseen.cache_size = 0;
  spool_ = std::make_unique<ScanSpool>(source, foreseen, parts_, has_files ? &*cache_ : nullptr);
  return {std::move(format), cache(), options_, notes(),
          std::bind_front(&ScanSpool::take, spool_.get())};
}

std::vector<FieldSpec> Job::staged_fields(bool is_for_gpu) const {
  if (const ImageTransform* const images = image_transform())
    return images->fields_with(is_for_gpu && images->may_widen() ? ElementType::uint8
                                                                 : images->type());
  return {dataset_.decoder().fields().begin(), dataset_.decoder().fields().end()};
}

std::vector<std::uint64_t> Job::last_ids_of(std::uint32_t rank, std::uint64_t epoch) const {
  Options theirs = options_;
  theirs.rank = rank;
  MutedNotes muted(notes());
  const Arrangement arrangement(dataset_, overheads_, with_ranks(theirs), muted);
  const EpochShape shape = epoch_shape();
  const std::uint64_t first = left_after(shape.batches, 1) * shape.batch_size;
  std::vector<Draw> draws(std::min(shape.batch_size, shape.draws - first));
  arrangement.ordering().epoch(epoch)->draw(first, draws);
  std::vector<std::uint64_t> ids;
  std::ranges::transform(draws, std::back_inserter(ids), &Draw::id);
  return ids;
}

std::vector<double> Job::own_demand() const {
  return arrangement_.demand(arrangement_.lanes().first, arrangement_.lanes().own);
}

Geometry Job::own_geometry() const {
  Geometry geometry = cut().geometry;
  geometry.records = epoch_shape().draws / options_.repeat;
  geometry.blocks = ranking_.size();
  geometry.extents = layout().extent_count();
  geometry.largest_block_bytes = layout().largest_block_bytes();
  geometry.total_bytes = ranking_.bytes(0, ranking_.size());
  return geometry;
}

// The set for all lanes, which any job can share, if that fits. Otherwise one for this host's.
Residence Job::choose_residence() const {
  const Lanes& lanes = arrangement_.lanes();
  const auto for_lanes = [&](std::uint64_t first, std::uint64_t count) {
    return Residence(arrangement_, first, count, dataset_.cache_name(),
                     medium().traits().name_suffix);
  };
  if (lanes.own == lanes.total || !cache_ || !medium().traits().is_shared)
    return for_lanes(lanes.first, lanes.own);
  try {
    Residence whole = for_lanes(0, lanes.total);
    if (whole.blocks_within(cache_->room_for(whole.name()).bytes) == whole.ranking().size())
      return whole;
  } catch (const Error& error) {
    notes().warn(fmt::format("going on without a cache: {}", error.what()));
  }
  return for_lanes(local_ranks_.first * lanes.own, local_ranks_.count * lanes.own);
}

std::uint64_t Job::standing_bytes() const {
  std::uint32_t end = 0;
  if (const Balance* const balance = arrangement_.balance()) {
    for (const std::uint32_t block : balance->standing_blocks)
      end = std::max(end, ranking_.rank_of(block) + 1);
  }
  return ranking_.bytes(0, end);
}

std::uint32_t Job::neighbours() const {
  return medium().traits().is_shared ? local_ranks_.count : 1;
}

PlanInputs Job::plan_inputs(std::optional<Hosting> hosting) const {
  return {
      options_,
      geometry_,
      [this](std::uint32_t blocks) { return ranking_.bytes(0, blocks); },
      ordering().most_open_bytes(),
      overheads_,
      cpus_,
      hosting,
      standing_bytes(),
      neighbours(),
      neighbours() > 1 && options_.order == Order::sub_dataset
          ? arrangement_.most_open_bytes_of_any_rank()
          : 0,
      [this](std::uint64_t file_bytes) { return residence_.blocks_within(file_bytes, ranking_); }};
}

bool Job::shuns_cache(const Source& source) const {
  return cache_ && options_.strategy == Strategy::automatic &&
         (source.is_unpacked_copy() ? medium().traits().is_shared : !names_cache(options_)) &&
         source.is_on_device(cache_->device());
}

std::uint64_t Job::kept_bytes() const {
  const Source& source = dataset_.source();
  const ClassTable* const classes = dataset_.classes();
  return round_up(dataset_.index().image_bytes()) +
         (classes != nullptr ? round_up(classes->image_bytes()) : 0) +
         (source.is_unpacked_copy() ? round_up(source.size()) : 0);
}

std::uint64_t Job::stated_tier_bytes() const {
  return shuns_cache(dataset_.source())
             ? 0
             : round_down(left_after(stated_cache_bytes(options_), kept_bytes()));
}

CacheRoom Job::tier_room(const std::optional<Hosting>& hosting) const {
  const bool is_shared = medium().traits().is_shared;
  if ((is_shared && !cache_) || options_.strategy == Strategy::none) return {};
  if (shuns_cache(dataset_.source()) && dataset_.source().is_unpacked_copy()) {
    notes().note("the dataset is read from its unpacked copy in the cache");
    return {};
  }
  if (shuns_cache(dataset_.source())) {
    notes().note(fmt::format(
        "the default cache, {}, is on the dataset's own disk, so it holds only the index; set "
        "`cache` to a directory on faster storage",
        cache_->path().parent_path().string()));
    return {};
  }
  if (is_shared && !medium().traits().is_timed && !dataset_.source().is_unpacked_copy() &&
      dataset_.source().is_on_device(cache_->device())) {
    notes().note(
        fmt::format("the cache, {}, is on the dataset's own device, and so no faster; is the fast "
                    "tier mounted there?",
                    cache_->path().parent_path().string()));
  }
  try {
    const CacheRoom room =
        is_shared
            ? cache_->room_for(options_.strategy == Strategy::sliding ? "" : residence_.name())
            : CacheRoom{std::min(
                  left_after(stated_tier_bytes(), hosting ? hosting->private_tier_bytes : 0),
                  medium().free_bytes())};
    comment_on_room(room.bytes, !hosting || hosting->is_first);
    return room;
  } catch (const Error& error) {
    notes().warn(fmt::format("going on without a cache: {}", error.what()));
    return {};
  }
}

void Job::comment_on_room(std::uint64_t room_bytes, bool expects_all) const {
  // A little goes to other small files, such as a listing.
  const std::uint64_t expected =
      std::min(stated_tier_bytes() / neighbours(), geometry_.total_bytes);
  const bool is_short = room_bytes < expected - expected / 16;
  if (is_short && !expects_all) {
    notes().note(
        fmt::format("the datasets opened earlier leave {} of the cache for {}; raise "
                    "`cache-size`, or name fewer",
                    format_size(room_bytes), dataset_.name()));
  } else if (is_short) {
    notes().warn(fmt::format(
        "the cache has room for only {}: {} is short of space, or other jobs hold "
        "the rest; free some space, or allow for every job in `cache-size`",
        format_size(room_bytes),
        medium().free_bytes() < expected ? medium().traits().description : "its file system"));
  } else if (room_bytes < ResidentSet::file_bytes(ranking_, 1)) {
    notes().note("`cache-size` is too small for a single block, so none is cached");
  }
}

Plan Job::plan(std::optional<Hosting> hosting) const {
  return make_plan(plan_inputs(hosting), tier_room(hosting));
}

Plan Job::plan_without_tier(std::optional<Hosting> hosting) const {
  return make_plan(plan_inputs(hosting), {});
}

Outline Job::outline(const Plan& plan) const {
  Cut own_cut = cut();
  own_cut.geometry = geometry_;
  std::uint64_t visits = ordering().visits_per_epoch();
  if (arrangement_.balance() != nullptr && plan.streamed_bytes > 0) {
    // As if all blocks were visited as often as those that do not stay.
    const std::vector<double> demand = own_demand();
    double bytes = 0;
    for (const std::uint32_t block :
         ranking_.blocks().subspan(plan.resident_blocks + plan.dram_blocks))
      bytes += std::min(demand[block], static_cast<double>(cut().sub_datasets)) *
               static_cast<double>(layout().blocks()[block].size_bytes);
    visits = scale(geometry_.blocks, static_cast<std::uint64_t>(bytes), plan.streamed_bytes);
  }
  return {.options = options_,
          .payload_bytes = scale(dataset_.index().payload_bytes(), geometry_.records,
                                 dataset_.index().records()),
          .cut = own_cut,
          .visits = visits,
          .buffer_bytes = overheads_.buffer_bytes,
          .plan = plan};
}

void Job::comment_on(const Plan& plan) const {
  if (const std::uint64_t staying = plan.resident_bytes + plan.dram_resident_bytes;
      staying < standing_bytes()) {
    notes().warn(fmt::format(
        "{}: the classes that must be at hand take {}, and only {} stays cached, so the rest is "
        "read a record at a time, which is slow on a disk; raise `cache-size` or `dram`, or {}",
        dataset_.name(), format_size(standing_bytes()), format_size(staying),
        standing_bytes() > arrangement_.balance()->rare_bytes ? "raise `sub-dataset-size`"
                                                              : "lower `rare-size`"));
  }
  if (plan.streams()) return;
  // In file order, a visit overlaps only its neighbours and a stray or two.
  constexpr std::uint64_t kMostVisitsInFileOrder = 4;
  const bool jumps = options_.order == Order::stored && options_.lanes == 1U &&
                     ordering().most_open_visits() > kMostVisitsInFileOrder;
  const bool is_full = options_.order == Order::full;
  const char* const cause = is_full ? "a full shuffle needs every block at once"
                            : jumps ? "stored order jumps about the file"
                                    : "the window is smaller than planned";
  notes().warn(fmt::format(
      "{}: {}, so records that are not cached are read one at a time, which is slow on a disk; {}",
      dataset_.name(), cause, how_to_stream(options_.order)));
}

}  // namespace forebay
