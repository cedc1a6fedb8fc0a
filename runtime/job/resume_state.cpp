#include "runtime/job/resume_state.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/options/image.hpp"
#include "base/options/table.hpp"
#include "formats/survey/landmarks.hpp"
#include "runtime/order/order_kind.hpp"
#include "runtime/ranks/ranks.hpp"

namespace forebay {
namespace {

using StateJson = nlohmann::ordered_json;

const std::uint64_t kStateVersion = Options{}.state_version;

// Under their names as options. Each is null if it is unset.
StateJson order_options(const Options& options) {
  const auto size = [](const std::optional<Size>& stated) {
    return stated ? StateJson(stated->bytes) : StateJson();
  };
  return {{"order", name_of(options.order)},
          // As text, which every reader of JSON keeps whole.
          {"seed", std::to_string(options.seed)},
          {"repeat", options.repeat},
          {"drop-last", options.drop_last},
          {"lanes", options.lanes ? StateJson(*options.lanes) : StateJson()},
          {"block-size", size(options.block_size)},
          {"sub-dataset-size", size(options.sub_dataset_size)},
          {"rare-size", size(options.rare_size)},
          {"class-weights", options.class_weights},
          {"weights", options.weights},
          {"shrink", options.shrink ? StateJson(*options.shrink) : StateJson()},
          {"shrink-quality", options.shrink_quality}};
}

std::string as_option(const StateJson& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

[[noreturn]] void is_no_state(std::string_view cause) {
  throw OptionError(fmt::format(
      "the resume state is damaged, or is none: {}; give one that a loader saved, unchanged",
      cause));
}

[[noreturn]] void differs(std::string_view name, const StateJson& stated, const StateJson& saved) {
  throw OptionError(
      fmt::format("{}: it is {}, but the resume state was saved with {}; leave it unset", name,
                  quote(as_option(stated)), saved.is_null() ? "none" : quote(as_option(saved))));
}

template <class Action>
void as_damage(const Action& action) try {
  action();
} catch (const OptionError& error) {
  is_no_state(error.what());
}

// The limits are checked during the parse: printing a deep value would overflow the stack, and each
// new key is compared with all before it.
StateJson parse_state(std::string_view text) try {
  if (text.size() > ResumeState::kLongestBytes) is_no_state("it takes over 64 MiB");
  int tokens = 0;
  return StateJson::parse(text, [&](int depth, auto /*event*/, auto& /*value*/) {
    if (++tokens > 1000) is_no_state("it has far too many values");
    if (depth > 4) is_no_state("it is nested too deeply");
    return true;
  });
} catch (const StateJson::parse_error& error) {
  is_no_state(fmt::format("it stops being JSON at byte {}", error.byte));
} catch (const StateJson::exception&) {
  is_no_state("one of its numbers is too large");
}

std::string member(const StateJson& object, const std::string& name) {
  if (!object.is_object() || !object.contains(name))
    is_no_state(fmt::format("it lacks \"{}\"", name));
  return as_option(object[name]);
}

std::uint64_t count_member(const StateJson& object, const std::string& name, int base = 10) {
  const auto count = integer_in<std::uint64_t>(member(object, name), base);
  if (!count) is_no_state(fmt::format("its \"{}\" is no whole number", name));
  return *count;
}

Stripes stripes_in(const StateJson& state) {
  const std::uint64_t bytes = count_member(state, "stripe-block-size");
  const std::uint64_t blocks = count_member(state, "stripe-blocks");
  if (blocks == 0 || blocks > kMostRunBlocks || bytes < kPageBytes ||
      bytes > ~std::uint64_t{0} / kMostRunBlocks / 4)
    is_no_state("its stripes are out of range");
  return {bytes, static_cast<std::uint32_t>(blocks)};
}

std::uint64_t digest_of(std::span<const std::string> names) {
  std::uint64_t digest = 0;
  for (const std::string& name : names) digest = checksum(name, digest);
  return digest;
}

}  // namespace

ResumeState::ResumeState(const Dataset& dataset, const OrderSpec& spec, Options options)
    : fingerprint_(dataset.fingerprint()),
      records_(dataset.index().records()),
      landmarks_(dataset.survey().landmarks),
      reading_(checksum(reading_options(options))),
      classes_(dataset.class_names().size()),
      class_digest_(digest_of(dataset.class_names())),
      image_options_(fmt::to_string(fmt::join(stated_image_options(options), "\n"))),
      global_batch_size_(spec.global_batch_size),
      stripes_(spec.stripes),
      order_(std::move(options)) {
  order_.block_size = spec.block_bytes;
  order_.sub_dataset_size = spec.sub_dataset_bytes;
  order_.rare_size = spec.rare_bytes;
  order_.run_blocks = spec.run_blocks;
}

ResumeState::ResumeState(std::string_view json) {
  const StateJson state = parse_state(json);
  const std::uint64_t version = count_member(state, "version");
  if (version < 1 || version > kStateVersion) {
    throw OptionError(
        fmt::format("the resume state has version {}, and this release reads up to {}; use the "
                    "release that saved it, or a later one",
                    version, kStateVersion));
  }
  order_.state_version = static_cast<std::uint32_t>(version);
  fingerprint_ = count_member(state, "dataset", 16);
  records_ = count_member(state, "records");
  if (version > 1) {
    as_damage([&, value = member(state, "run-blocks")] { order_.set("run-blocks", value); });
    landmarks_ = member(state, "landmarks");
    if (state.contains("image-options")) image_options_ = member(state, "image-options");
    reading_ = count_member(state, "reading", 16);
    classes_ = count_member(state, "classes");
    class_digest_ = count_member(state, "class-names", 16);
  }
  point = {count_member(state, "epoch"), count_member(state, "batches")};
  global_batch_size_ = count_member(state, "global-batch-size");
  const StateJson names = order_options({});
  for (const auto& [name, unset] : names.items()) {
    if (name == "weights" && version == 1) continue;
    if (name.starts_with("shrink") && !state.contains("shrink")) continue;
    const std::string value = member(state, name);
    as_damage([&, &option = name] { order_.set(option, value); });
  }
  as_damage([&] { validate(order_); });
  if (global_batch_size_ == 0 || global_batch_size_ % order_.lanes.value_or(1) != 0)
    is_no_state("its batch does not fit its lanes");
  if (!order_.block_size || !order_.sub_dataset_size) is_no_state("it lacks its sizes");
  if (version == 1 && order_.order == Order::rolling) is_no_state("its version lacks its order");
  stripes_ = version == 1 ? Stripes{order_.block_size->bytes} : stripes_in(state);
}

std::string ResumeState::to_json() const {
  StateJson state{{"version", order_.state_version},
                  {"dataset", fmt::format("{:016x}", fingerprint_)},
                  {"records", records_},
                  {"epoch", point.epoch},
                  {"batches", point.batch},
                  {"global-batch-size", global_batch_size_}};
  state.update(order_options(order_));
  if (!order_.shrink) {
    state.erase("shrink");
    state.erase("shrink-quality");
  }
  if (reads_as_version_1(order_)) {
    state.erase("weights");
  } else {
    state.update({{"run-blocks", order_.run_blocks.value_or(1)},
                  {"stripe-block-size", stripes_.block_bytes},
                  {"stripe-blocks", stripes_.blocks},
                  {"landmarks", landmarks_},
                  {"reading", fmt::format("{:016x}", reading_)},
                  {"classes", classes_},
                  {"class-names", fmt::format("{:016x}", class_digest_)}});
    if (image_options_) state["image-options"] = *image_options_;
  }
  // A mask's name need not be UTF-8.
  return state.dump(-1, ' ', false, StateJson::error_handler_t::replace);
}

Options ResumeState::applied_to(Options options, std::span<const std::string> named) const {
  const auto is_named = [&](std::string_view name) { return std::ranges::count(named, name) > 0; };
  const StateJson saved = order_options(order_);
  const StateJson stated = order_options(options);
  const StateJson defaults = order_options({});
  for (const auto& [name, value] : saved.items()) {
    const bool is_unused = name == "rare-size" && !kind_of(order_.order).needs_classes;
    const bool is_stated = stated[name] != defaults[name] || is_named(name);
    // The size that is saved is rounded to whole blocks, so only require_fit() can compare it.
    if (name == "sub-dataset-size") continue;
    const bool was_capped = name == "block-size" && order_.lanes > 1U &&
                            !reads_as_version_1(order_) && stated[name] > value;
    if (was_capped) continue;
    if (is_stated && stated[name] != value && !is_unused) differs(name, stated[name], value);
    if (!name.ends_with("-size") && !value.is_null()) options.set(name, as_option(value));
  }
  if (order_.order == Order::rolling && options.run_blocks &&
      (order_.lanes > 1U ? options.run_blocks < order_.run_blocks
                         : options.run_blocks != order_.run_blocks))
    differs("run-blocks", *options.run_blocks, order_.run_blocks.value_or(1));
  options.state_version = order_.state_version;
  // Any multiple of the lanes will do to learn the ranks.
  const std::uint32_t stated_batch_size =
      std::exchange(options.batch_size, order_.lanes.value_or(1));
  try {
    options = with_ranks(options);
  } catch (const RankError& error) {
    throw RankError(fmt::format("the resume state: {}", error.what()));
  }
  const std::uint32_t ranks = options.world_size.value_or(1);
  options.set("batch-size", std::to_string(global_batch_size_ / ranks));
  if (stated_batch_size != options.batch_size &&
      (stated_batch_size != Options{}.batch_size || is_named("batch-size"))) {
    const std::string message = fmt::format(
        "batch-size: it is {}, but the resume state has a global batch of {}, which is "
        "{} for each of {} ranks; set that, or leave it unset",
        stated_batch_size, global_batch_size_, options.batch_size, ranks);
    const bool fits_other_ranks =
        stated_batch_size > 0 && global_batch_size_ % stated_batch_size == 0 &&
        order_.lanes.value_or(1) % (global_batch_size_ / stated_batch_size) == 0;
    if (fits_other_ranks) throw RankError(message);
    throw OptionError(message);
  }
  validate(options);
  return options;
}

std::string ResumeState::describe_other_images(const Options& options) const {
  if (!image_options_) return "";
  std::vector<std::string> now = stated_image_options(options);
  std::vector<std::string> then;
  for (std::string_view lines = *image_options_; !lines.empty();) {
    const std::string_view setting = take_until(lines, '\n');
    if (std::erase(now, setting) == 0) then.push_back(quote(setting));
  }
  if (now.empty() && then.empty()) return "";
  const auto listed = [](const std::vector<std::string>& settings) {
    return settings.empty() ? "the defaults" : fmt::to_string(fmt::join(settings, ", "));
  };
  std::ranges::transform(now, now.begin(), quote);
  return fmt::format("{} in place of {}", listed(now), listed(then));
}

Options ResumeState::with_sizes(Options options) const {
  options.block_size = order_.block_size;
  options.rare_size = order_.rare_size;
  options.run_blocks = order_.run_blocks;
  if (!options.sub_dataset_size) options.sub_dataset_size = order_.sub_dataset_size;
  return options;
}

void ResumeState::require_growth(const Dataset& dataset, const Options& options) const {
  const std::uint64_t records = dataset.index().records();
  if (records <= records_ || checksum(reading_options(options)) != reading_ ||
      !has_most_landmarks(dataset.format(), landmarks_)) {
    throw DataError(
        fmt::format("{}: the resume state is of another dataset, with {} records{}; name that one "
                    "or a copy of it, with the options that say how to read it, or start afresh",
                    dataset.name(), records_,
                    records == records_ ? " too" : fmt::format(" where this has {}", records)));
  }
  const std::string cause =
      fmt::format("{}: it has grown from {} to {} records since the resume state", dataset.name(),
                  records_, records);
  if (point.batch > 0) {
    throw DataError(
        cause +
        ", which is from the middle of an epoch; finish that epoch on the old files, or "
        "resume from the end of the one before");
  }
  const std::span<const std::string> names = dataset.class_names();
  if (names.size() < classes_ || digest_of(names.first(classes_)) != class_digest_) {
    throw DataError(cause +
                    ", and its classes would get other numbers; list the old classes and then the "
                    "new ones in `classes`");
  }
}

bool ResumeState::require_fit(const Dataset& dataset, const Options& options, const OrderSpec& spec,
                              std::uint64_t batches) const {
  if (dataset.fingerprint() != fingerprint_) {
    require_growth(dataset, options);
    return true;
  }
  const std::uint64_t saved = order_.sub_dataset_size.value_or(0).bytes;
  if (spec.sub_dataset_bytes != saved) differs("sub-dataset-size", spec.sub_dataset_bytes, saved);
  if (point.batch > 0 && point.batch >= batches) is_no_state("it is past the end of its epoch");
  return false;
}

}  // namespace forebay
