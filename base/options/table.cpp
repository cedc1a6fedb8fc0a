#include "base/options/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include <cstdlib>
#include <limits>
#include <string>

#include "base/options/image.hpp"
#include "base/posix.hpp"

namespace forebay {
namespace {

using Text = std::string_view;

// Each list of names is in the order of its enum.
constexpr std::array<Text, 5> kOrders{"sub-dataset", "stored", "full", "balanced", "rolling"};
constexpr std::array<Text, 4> kStrategies{"auto", "sliding", "fixed", "none"};
constexpr std::array<Text, 3> kIoPaths{"auto", "uring", "pread"};
constexpr std::array<Text, 2> kOnErrors{"fail", "skip"};
constexpr std::array<Text, 3> kCrops{"center", "random", "none"};
constexpr std::array<Text, 3> kInterpolations{"bilinear", "bicubic", "nearest"};
constexpr std::array<Text, 3> kChannelSets{"rgb", "bgr", "gray"};
constexpr std::array<Text, 2> kLayouts{"chw", "hwc"};
constexpr std::array<Text, 5> kTiers{"auto", "dax", "file", "numa", "emulated"};

template <class Choice = std::size_t>
Choice parse_choice(Text text, std::span<const Text> names) {
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) {
    throw OptionError(fmt::format("{} is not one of {}", quote(text), fmt::join(names, ", ")));
  }
  return static_cast<Choice>(found - names.begin());
}

bool parse_switch(Text text) {
  constexpr std::array<Text, 6> kWords{"false", "true", "0", "1", "no", "yes"};
  return parse_choice(text, kWords) % 2 == 1;
}

template <class Count>
void assign_count(Count& count, Text text) {
  count = static_cast<Count>(parse_count(text, std::numeric_limits<Count>::max()));
}

void assign_levels(std::vector<float>& levels, Text text) {
  levels.clear();
  for (const double real : parse_reals(text)) levels.push_back(static_cast<float>(real));
}

constexpr auto kOptionTable = std::to_array<OptionSpec>({
    {"batch-size", "N", "records in a batch (default 64)",
     [](Options& o, Text text) { assign_count(o.batch_size, text); }},
    {"order", "NAME", "rolling (default), stored (default under `run`), sub-dataset, full or balanced",
     [](Options& o, Text text) { o.order = parse_choice<Order>(text, kOrders); }},
    {"seed", "N", "seed of the order (default 0)",
     [](Options& o, Text text) { assign_count(o.seed, text); }},
    {"repeat", "N", "draws of each record for each read of it (default 1)",
     [](Options& o, Text text) { assign_count(o.repeat, text); }},
    {"drop-last", "", "leave out an epoch's last batch if it is short",
     [](Options& o, Text text) { o.drop_last = parse_switch(text); }},
    {"block-size", "SIZE", "unit of reading and caching (default: computed, up to 16M)",
     [](Options& o, Text text) { o.block_size = parse_size(text); }},
    {"sub-dataset-size", "SIZE",
     "data that is open at once (default 12 to 32 blocks, more unless it looks shuffled)",
     [](Options& o, Text text) { o.sub_dataset_size = parse_size(text); }},
    {"run-blocks", "N", "rolling: neighbouring blocks that are open in turn (default: computed)",
     [](Options& o, Text text) { assign_count(o.run_blocks.emplace(), text); }},
    {"rare-size", "SIZE",
     "balanced: most bytes of rare classes to keep at hand (default: what stays cached)",
     [](Options& o, Text text) { o.rare_size = parse_size(text); }},
    {"class-weights", "LIST",
     "balanced: each class's share, as 1,4,2 or as LABEL:WEIGHT,... (default 1)",
     [](Options& o, Text text) { o.class_weights = text; }},
    {"weights", "LIST", "with several datasets, each one's share of the draws, as in 3,1",
     [](Options& o, Text text) { o.weights = text; }},
    {"rank", "N", "this process's number, from 0 (default: from torchrun, Open MPI or Slurm)",
     [](Options& o, Text text) { assign_count(o.rank.emplace(), text); }},
    {"world-size", "N", "the number of ranks (default: likewise, or 1)",
     [](Options& o, Text text) { assign_count(o.world_size.emplace(), text); }},
    {"lanes", "N", "shares that the data is dealt into; a multiple of world-size (default: that)",
     [](Options& o, Text text) { assign_count(o.lanes.emplace(), text); }},
    {"cache", "DIR", "directory on the fast tier (default ~/.cache/forebay)",
     [](Options& o, Text text) { o.cache = with_home(text); }},
    {"cache-size", "SIZE", "bound on all that Forebay keeps there (default 16G, or what is free)",
     [](Options& o, Text text) { o.cache_size = parse_size(text); }},
    {"cache-key", "TEXT", "names a Python Dataset's version, so that its cache outlives the run",
     [](Options& o, Text text) { o.cache_key = text; }},
    {"index", "DIR", "directory of indexes that hosts and users share (default: none)",
     [](Options& o, Text text) { o.index = with_home(text); }},
    {"dram", "SIZE", "bound on the loader's own memory (default 2G)",
     [](Options& o, Text text) { o.dram = parse_size(text); }},
    {"tier", "NAME",
     "auto (default: from the directory), dax, file, numa[:NODE] or emulated[:PROFILE]",
     [](Options& o, Text text) { o.tier = text; }},
    {"strategy", "NAME", "auto (default), sliding, fixed or none",
     [](Options& o, Text text) { o.strategy = parse_choice<Strategy>(text, kStrategies); }},
    {"device", "NAME", "cpu (default), cuda for the local rank's GPU, or cuda:N",
     [](Options& o, Text text) { o.device = text; }},
    {"threads", "N", "threads that gather batches (default: one a CPU, up to 4) or decode images (all)",
     [](Options& o, Text text) { assign_count(o.threads.emplace(), text); }},
    {"io", "NAME", "auto (default), uring or pread",
     [](Options& o, Text text) { o.io = parse_choice<Io>(text, kIoPaths); }},
    {"database", "NAME", "the named sub-database of an LMDB",
     [](Options& o, Text text) { o.database = text; }},
    {"raw", "", "deliver each record's stored bytes, without parsing them",
     [](Options& o, Text text) { o.raw = parse_switch(text); }},
    {"on-error", "NAME", "fail (default) at a bad record, or skip it and count it",
     [](Options& o, Text text) { o.on_error = parse_choice<OnError>(text, kOnErrors); }},
    {"format", "NAME", "the dataset's format (default: told from its content)",
     [](Options& o, Text text) { o.format = text; }},
    {"label", "NAME", "the field or column that is the label, or none",
     [](Options& o, Text text) { o.label = text; }},
    {"classes", "LIST", "class names in the order of their numbers; or a file with one a line",
     [](Options& o, Text text) { o.classes = text; }},
    {"fields", "LIST", "the fields to deliver; `name` is each file's or sample's name",
     [](Options& o, Text text) { o.fields = text; }},
    {"subset", "PART", "a fixed part of the dataset, such as 0:90% or 90%:; or a list of ids",
     [](Options& o, Text text) { o.subset = text; }},
    {"sequence-length", "N", "cut or pack tokens into records of this many",
     [](Options& o, Text text) { assign_count(o.sequence_length.emplace(), text); }},
    {"token-type", "NAME", "of a file of tokens with no header: uint16, uint32, int32...",
     [](Options& o, Text text) { o.token_type = text; }},
    {"root", "DIR", "what the paths in a list file are relative to",
     [](Options& o, Text text) { o.root = with_home(text); }},
    {"categorical", "COLUMNS", "CSV: columns to deliver as hashed ids",
     [](Options& o, Text text) { o.categorical = text; }},
    {"continuous", "COLUMNS", "CSV: columns to deliver as numbers",
     [](Options& o, Text text) { o.continuous = text; }},
    {"ignore", "COLUMNS", "fields, or columns of a CSV, to leave out",
     [](Options& o, Text text) { o.ignore = text; }},
    {"header", "yes|no", "CSV: whether the first row names the columns",
     [](Options& o, Text text) { o.header = parse_switch(text); }},
    {"skip-lines", "N", "CSV: lines above the table, such as a title",
     [](Options& o, Text text) { assign_count(o.skip_lines.emplace(), text); }},
    {"delimiter", "CHAR", "CSV: what separates the columns; one character, or tab",
     [](Options& o, Text text) { o.delimiter = text; }},
    {"decimal", "CHAR", "CSV: the decimal mark, a point or a comma",
     [](Options& o, Text text) { o.decimal = text; }},
    {"encoding", "NAME", "of a table, list or classes file, such as windows-1252 (default utf-8)",
     [](Options& o, Text text) { o.encoding = text; }},
    {"shrink", "N", "cache larger images with this shorter side; it changes their pixels",
     [](Options& o, Text text) { assign_count(o.shrink.emplace(), text); }},
    {"shrink-quality", "N", "the JPEG quality of those images, up to 100 (default 90)",
     [](Options& o, Text text) { assign_count(o.shrink_quality, text); }},
    {"decode", "", "deliver images as pixels; a change to any below implies it",
     [](Options& o, Text text) { o.decode = parse_switch(text); }},
    {"image", "NAME", "the field that is the image (default: found by its name)",
     [](Options& o, Text text) { o.image = text; }},
    {"image-size", "N|HxW", "the size to deliver images at (default: each one's own)",
     [](Options& o, Text text) { o.image_size = parse_image_size(text); }},
    {"crop", "NAME", "how they get that size: center (default), random, or none to stretch",
     [](Options& o, Text text) { o.crop = parse_choice<Crop>(text == "centre" ? "center" : text, kCrops); }},
    {"resize", "N", "the shorter side before a centre crop (default: as small as fits)",
     [](Options& o, Text text) { assign_count(o.resize.emplace(), text); }},
    {"crop-area", "LOW,HIGH", "a random crop's share of the image (default 0.08,1)",
     [](Options& o, Text text) { o.crop_area = parse_bounds(text); }},
    {"crop-aspect", "LOW,HIGH", "its width over its height (default 0.75,1.333)",
     [](Options& o, Text text) { o.crop_aspect = parse_bounds(text); }},
    {"flip", "", "mirror half of the images, at random",
     [](Options& o, Text text) { o.flip = parse_switch(text); }},
    {"pad", "N", "add N black pixels on each side, then crop at random without resizing",
     [](Options& o, Text text) { assign_count(o.pad.emplace(), text); }},
    {"interpolation", "NAME", "bilinear (default), bicubic or nearest",
     [](Options& o, Text text) { o.interpolation = parse_choice<Interpolation>(text, kInterpolations); }},
    {"augment", "POLICY", "trivial, or RandAugment as timm spells it: rand-m9-mstd0.5-inc1",
     [](Options& o, Text text) { o.augment = text; }},
    {"jitter", "LIST", "brightness,contrast,saturation[,hue[,chance]]; or one for the first three",
     [](Options& o, Text text) { o.jitter = parse_reals(text); }},
    {"grey", "CHANCE", "of making an image grey",
     [](Options& o, Text text) { o.grey = text.empty() ? 0 : parse_real(text); }},
    {"blur", "CHANCE[,LOW,HIGH]", "of a Gaussian blur of so many pixels (default 0.1,2)",
     [](Options& o, Text text) { o.blur = parse_reals(text); }},
    {"solarize", "CHANCE[,LEVEL]", "of inverting the levels from this one up (default 128)",
     [](Options& o, Text text) { o.solarize = parse_reals(text); }},
    {"erase", "CHANCE[,noise]", "of filling a random rectangle with zeros, or with noise",
     [](Options& o, Text text) { o.erase = text; }},
    {"views", "LIST", "several crops of each image: 2, or 'count=2; count=8 image-size=96'",
     [](Options& o, Text text) { o.views = text; }},
    {"masks", "LIST", "fields, or folders, that share the image's crop and flip",
     [](Options& o, Text text) { o.masks = text; }},
    {"upright", "", "turn images as their EXIF orientation says",
     [](Options& o, Text text) { o.upright = parse_switch(text); }},
    {"mean", "LIST", "subtracted from each channel, on a scale of 0 to 1",
     [](Options& o, Text text) { assign_levels(o.mean, text); }},
    {"std", "LIST", "what each channel is then divided by",
     [](Options& o, Text text) { assign_levels(o.std, text); }},
    {"channels", "NAME", "rgb (default), bgr or gray",
     [](Options& o, Text text) { o.channels = parse_choice<Channels>(text == "grey" ? "gray" : text, kChannelSets); }},
    {"layout", "NAME", "chw (default) or hwc",
     [](Options& o, Text text) { o.layout = parse_choice<Layout>(lower_case(text), kLayouts); }},
    {"dtype", "NAME", "uint8, or float32 (default with mean or std)",
     [](Options& o, Text text) {
       o.dtype = parse_choice(text, std::array<Text, 2>{"uint8", "float32"}) == 0 ? ElementType::uint8 : ElementType::float32;
     }},
});

void require_range(Text name, std::uint64_t value, std::uint64_t least, std::uint64_t most) {
  if (value < least || value > most) {
    throw OptionError(
        fmt::format("{}: {} is out of range; use {} to {}", name, value, least, most));
  }
}

}  // namespace

std::string variable_name(std::string_view option) {
  std::string name = "FOREBAY_";
  for (const char letter : option) {
    name += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  }
  return name;
}

std::span<const OptionSpec> option_table() { return kOptionTable; }

std::string_view name_of(Order order) { return kOrders.at(static_cast<std::size_t>(order)); }

std::string_view name_of(Strategy strategy) {
  return kStrategies.at(static_cast<std::size_t>(strategy));
}

std::string_view name_of(Crop crop) { return kCrops.at(static_cast<std::size_t>(crop)); }

std::string_view name_of(Channels channels) {
  return kChannelSets.at(static_cast<std::size_t>(channels));
}

std::string_view name_of(Interpolation interpolation) {
  return kInterpolations.at(static_cast<std::size_t>(interpolation));
}

std::uint64_t parse_count(std::string_view text, std::uint64_t most) {
  const std::optional<std::uint64_t> count = integer_in<std::uint64_t>(text);
  if (!count || *count > most) {
    throw OptionError(
        fmt::format("{} is not a whole number, or is negative or too large", quote(text)));
  }
  return *count;
}

DeviceChoice::DeviceChoice(std::string_view text) : is_gpu(text != "cpu") {
  constexpr Text kPrefix = "cuda:";
  if (text.starts_with(kPrefix)) {
    number = static_cast<int>(parse_count(text.substr(kPrefix.size()), 1023));
  } else if (is_gpu && text != "cuda") {
    throw OptionError(fmt::format("{} is not one of cpu, cuda, cuda:N", quote(text)));
  }
}

TierChoice::TierChoice(std::string_view text)
    : kind(static_cast<Kind>(std::ranges::find(kTiers, text.substr(0, text.find(':'))) -
                             kTiers.begin())) {
  if (kind > Kind::emulated)
    throw OptionError(fmt::format(
        "{} is not one of auto, dax, file, numa[:NODE], emulated[:PROFILE]", quote(text)));
  if (text.find(':') == Text::npos) return;
  const Text detail = text.substr(text.find(':') + 1);
  if (kind == Kind::numa) {
    node = static_cast<unsigned>(parse_count(detail, 1023));
  } else if (kind == Kind::emulated) {
    profile = detail;
  } else {
    throw OptionError(
        fmt::format("{}: only numa and emulated take more after a colon", quote(text)));
  }
}

std::vector<ClassWeight> parse_class_weights(std::string_view text) {
  std::vector<ClassWeight> weights;
  while (!text.empty()) {
    const Text item = trimmed(take_until(text, ','));
    const std::size_t colon = item.find(':');
    const Text number = trimmed(item.substr(colon + 1));
    ClassWeight& parsed = weights.emplace_back();
    if (colon != Text::npos)
      parsed.label = integer_in<std::int64_t>(trimmed(item.substr(0, colon)));
    const auto [end, error] = std::from_chars(number.begin(), number.end(), parsed.weight);
    if (error != std::errc{} || end != number.end() ||
        !(parsed.weight >= 0 && parsed.weight <= 1e30) ||
        parsed.label.has_value() != (colon != Text::npos) ||
        parsed.label.has_value() != weights[0].label.has_value()) {
      throw OptionError(
          fmt::format("{} does not fit; give a weight of 0 or more for every class, as in 1,4,0.5, "
                      "or for some labels by their numbers, as in 7:4,9:0.5",
                      quote(item)));
    }
  }
  return weights;
}

std::vector<double> parse_weights(std::string_view text) {
  const std::vector<double> weights = parse_reals(text);
  if (!std::ranges::all_of(weights, [](double weight) { return weight > 0; }))
    throw OptionError(quote(text) + " does not fit; give each dataset a weight above 0, as in 3,1");
  return weights;
}

SubsetChoice::SubsetChoice(std::string_view text) {
  const auto refuse = [&] {
    return OptionError(quote(text) + " is no part; write it like 0:90% or 90%:, or list ids");
  };
  const std::size_t colon = text.find(':');
  if (colon == Text::npos) {
    for (const Text item : items_of(text)) {
      const auto id = integer_in<std::uint64_t>(item);
      if (!id) throw refuse();
      ids.push_back(*id);
    }
    return;
  }
  const auto share_in = [&](Text bound, double unstated) {
    if (bound.empty() || bound == "0") return bound.empty() ? unstated : 0;
    double percent = 0;
    const auto [rest, error] = std::from_chars(bound.begin(), bound.end(), percent);
    if (error != std::errc{} || Text(rest, bound.end()) != "%") throw refuse();
    return percent / 100;
  };
  first = share_in(trimmed(text.substr(0, colon)), 0);
  end = share_in(trimmed(text.substr(colon + 1)), 1);
  if (const bool is_part = first >= 0 && first < end && end <= 1; !is_part) throw refuse();
}

bool is_cache_stated(const Options& options) {
  const TierChoice::Kind kind = TierChoice(options.tier).kind;
  return !options.cache.empty() || kind == TierChoice::Kind::numa ||
         kind == TierChoice::Kind::emulated;
}

std::string reading_options(const Options& options) {
  const auto text_of = [](const Options& o) {
    const std::array<std::string, 15> values{
        std::to_string(o.state_version),
        std::string(kOnErrors.at(static_cast<std::size_t>(o.on_error))),
        o.format,
        o.label,
        o.root,
        o.categorical,
        o.continuous,
        o.ignore,
        o.header ? fmt::to_string(*o.header) : "",
        o.skip_lines ? fmt::to_string(*o.skip_lines) : "",
        o.delimiter,
        o.decimal,
        o.encoding,
        fmt::to_string(o.sequence_length.value_or(0)),
        o.token_type};
    return fmt::to_string(fmt::join(values, Text("\0", 1)));
  };
  const std::string text = text_of(options);
  return text == text_of({}) ? "" : '\0' + text;
}

void validate(const Options& options) {
  constexpr std::uint64_t kLargestSize = std::uint64_t{1} << 60U;
  require_range("batch-size", options.batch_size, 1, 1U << 24U);
  require_range("repeat", options.repeat, 1, 1U << 16U);
  require_range("threads", options.threads.value_or(1), 1, 256);
  require_range("dram", options.dram.bytes, 0, kLargestSize);
  require_range("cache-size", stated_cache_bytes(options), 0, kLargestSize);
  if (options.block_size) {
    require_range("block-size", options.block_size->bytes, kPageBytes, 1024 * kGiB);
  }
  if (options.run_blocks) require_range("run-blocks", *options.run_blocks, 1, kMostRunBlocks);
  if (options.sub_dataset_size) {
    require_range("sub-dataset-size", options.sub_dataset_size->bytes,
                  options.block_size.value_or(kPageBytes).bytes, kLargestSize);
  }
  require_range("world-size", options.world_size.value_or(1), 1, 1U << 20U);
  require_range("lanes", options.lanes.value_or(1), 1, 1U << 20U);
  require_range("rare-size", options.rare_size.value_or(0).bytes, 0, kLargestSize);
  with_option_name("class-weights", [&] { parse_class_weights(options.class_weights); });
  if (!options.class_weights.empty() && options.order != Order::balanced)
    throw OptionError("class-weights: only one order weighs classes; set `order` to balanced");
  with_option_name("weights", [&] { parse_weights(options.weights); });
  if (!options.weights.empty() && options.order == Order::balanced)
    throw OptionError("weights: the balanced order weighs classes, not datasets; choose another");
  with_option_name("subset", [&] { return SubsetChoice(options.subset); });
  require_range("sequence-length", options.sequence_length.value_or(1), 1, 1U << 24U);
  with_option_name("tier", [&] { return TierChoice(options.tier); });
  with_option_name("device", [&] { return DeviceChoice(options.device); });
  validate_image_options(options);
}

Size::Size(const char* text) : bytes(parse_size(text)) {}

void Options::set(std::string_view name, std::string_view value) {
  std::string dashed(name);
  std::replace(dashed.begin(), dashed.end(), '_', '-');
  for (const OptionSpec& spec : kOptionTable) {
    if (spec.name != dashed) continue;
    Options changed = *this;  // So that a refused value changes nothing.
    with_option_name(spec.name, [&] { spec.assign(changed, value); });
    *this = std::move(changed);
    return;
  }
  std::vector<std::string> names;
  names.reserve(std::size(kOptionTable));
  for (const OptionSpec& spec : kOptionTable) names.emplace_back(spec.name);
  const std::string guess = did_you_mean(name, names);
  throw OptionError(fmt::format("there is no option {}; {}", quote(name),
                                guess.empty() ? "`forebay read --help` lists them all" : guess));
}

Options Options::from_environment() {
  Options options;
  for (const OptionSpec& spec : kOptionTable) {
    const std::string variable = variable_name(spec.name);
    const char* const value = std::getenv(variable.c_str());
    if (value != nullptr && *value != '\0') {
      with_option_name(variable, [&] { spec.assign(options, value); });
    }
  }
  return options;
}

}  // namespace forebay
