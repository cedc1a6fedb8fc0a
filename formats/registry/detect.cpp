#include "formats/registry/detect.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/option_table.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/fields/names.hpp"
#include "formats/registry/registry.hpp"
#include "formats/registry/shards.hpp"
#include "formats/registry/training_split.hpp"
#include "io/stores/open_store.hpp"

namespace forebay {
namespace {

using SharedStore = std::shared_ptr<const Store>;

FoundFiles find_dataset(const std::string& name, const SharedStore& store, Notes& notes) {
  // If a database is one file, whatever else lies in its folder is not even listed.
  for (const FormatType& type : format_types()) {
    if (type.database_file.empty() || type.open == nullptr || name.empty() || is_url(name))
      continue;
    const std::string file = join_path(name, type.database_file);
    if (std::error_code unknown; std::filesystem::exists(file, unknown))
      return find_files(file, store, notes);
  }
  return find_files(name, store, notes);
}

// False for a file that may be one sample of a class.
bool holds_many_records(const FormatType* type) {
  return type != nullptr && type->sample_noun.empty();
}

// Whether each file is one sample in a class folder. `type` is that of the largest, or null.
bool are_class_folders(const Shards& shards, const FormatType* type, const Options& options) {
  if (!shards.may_be_classes || holds_many_records(type)) return false;
  if (const std::string_view largest = shards.files.relative_name(shards.largest);
      is_one_of(extension_of(largest), {"parquet", "arrow"})) {
    refuse_to_guess(
        options,
        fmt::format("{}: {} is a table in a format that Forebay does not read; write its rows as "
                    "WebDataset shards, or set `format` to files if each file is one sample",
                    shards.files.name(), quote(largest)));
  }
  if (type != nullptr && are_named_like_shards(shards.files)) {
    refuse_to_guess(
        options,
        fmt::format("{}: {} could be part of one {}, or one sample of its folder's class; set "
                    "`format` to {}, or to files",
                    shards.files.name(), quote(shards.files.relative_name(0)), type->sample_noun,
                    type->name));
  }
  return true;
}

const FormatType& detect_type(const DataFiles& data, const Options& options) {
  const std::string path = data.files.path(data.largest);
  const FormatType* type = format_of(data.head);
  // UTF-16 without a byte-order mark does not look like text.
  if (type == nullptr && !options.encoding.empty() && !is_unsupported_file(data.head))
    type = &format_named("csv");
  // Going by its name, a database with a damaged header is reported as damaged.
  for (const FormatType& database : format_types()) {
    if (!holds_many_records(type) && database.open != nullptr && !database.database_file.empty() &&
        path.ends_with(database.database_file))
      return database;
  }
  if (type == nullptr || type->open == nullptr) {
    throw DataError(fmt::format("{}: not a dataset that Forebay reads: {}", printable(path),
                                data.head.empty() ? "it is empty once unpacked; write it again"
                                                  : advice_on_unknown_file(data.head)));
  }
  for (const FormatType& variant : format_types()) {
    if (variant.variant_of == type->name && variant.is_variant(data, options)) return variant;
  }
  return *type;
}

std::unique_ptr<Format> detect_and_open(const std::string& name, const SharedStore& store,
                                        const OpenContext& context,
                                        const FindTrainingSplit& find_training) {
  const Options& options = context.options;
  const FormatType* const stated = options.format.empty() ? nullptr : &format_named(options.format);
  const FoundFiles found = find_dataset(name, store, context.notes);
  for (const FormatType& type : format_types()) {
    if (type.open_folder != nullptr &&
        (stated != nullptr ? stated == &type : type.matches_folder(found, options)))
      return type.open_folder(found, context);
  }

  const Shards shards = choose_shards(found, options);
  DataFiles data{shards.files,   shards.files,
                 shards.largest, shards.files.read(shards.largest, 0, kPageBytes),
                 find_training,  describe_foreign_file};
  const bool is_packed = is_compressed(data.head);
  if (stated == nullptr) {
    const FormatType* const type =
        format_of(is_packed ? inflate_head(data.head).value_or("") : data.head);
    if (type != nullptr && type->open_folder != nullptr) return type->open_folder(found, context);
    if (are_class_folders(shards, type, options))
      return format_named("files").open_folder(found, context);
  }

  check_shards(found, shards, context);
  if (is_packed || shards.has_gzip_names) {
    data.files = inflate_files(data.files, is_compressed, context);
    data.head = data.files.read(data.largest, 0, kPageBytes);
  }
  return (stated != nullptr ? *stated : detect_type(data, options)).open(data, context);
}

std::unique_ptr<Format> open_connected(const std::string& name, const SharedStore& store,
                                       const OpenContext& context,
                                       const FindTrainingSplit& find_training) {
  std::unique_ptr<Format> format = detect_and_open(name, store, context, find_training);
  format->connect(find_training, describe_foreign_file);
  return format;
}

FindTrainingSplit finder_of_training_split(const std::string& name, const SharedStore& store,
                                           const OpenContext& context) {
  if (reads_as_version_1(context.options)) return {};
  std::error_code unknown;
  const std::string full_name =
      is_url(name) ? name : std::filesystem::absolute(name, unknown).lexically_normal().string();
  return [=, options = context.options, io = context.io,
          &notes = context.notes]() -> std::optional<TrainingSplit> {
    std::optional<TrainingSplit> found = find_training_split(full_name, store, notes);
    if (!found) return std::nullopt;
    // Only its classes and columns are wanted, so none of its guesses is refused.
    Options lenient = options;
    lenient.raw = true;
    found->open = [=, training = found->name](CopyStore& copies, Notes& muted) {
      return open_connected(training, store, {lenient, io, muted, copies}, {});
    };
    return found;
  };
}

}  // namespace

std::unique_ptr<Format> open_format(const std::string& name, const OpenContext& context) {
  const SharedStore store = open_store(name, context.io, context.notes);
  const std::string path = with_home(without_secrets(name));
  return open_connected(path, store, context, finder_of_training_split(path, store, context));
}

}  // namespace forebay
