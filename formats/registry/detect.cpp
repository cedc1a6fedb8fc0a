#include "formats/registry/detect.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/options/table.hpp"
#include "formats/copies/codecs.hpp"
#include "formats/copies/compressed.hpp"
#include "formats/fields/names.hpp"
#include "formats/registry/hub_layout.hpp"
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
  // Megatron names a dataset by what its .bin and .idx have in common.
  const std::string stem(name.ends_with(".idx") ? without_extension(name) : name);
  const auto is_there = [&](const std::string& path) {
    return store->find(std::array{path})[0].has_value();
  };
  if (stem != name && is_there(stem + ".bin")) return find_files(stem + ".bin", store, notes);
  try {
    return find_files(name, store, notes);
  } catch (const DataError&) {
    if (is_url(name) || !is_there(name + ".idx") || !is_there(name + ".bin")) throw;
    return find_files(name + ".bin", store, notes);
  }
}

// False for a file that may be one sample of a class.
bool holds_many_records(const FormatType* type) {
  return type != nullptr && type->sample_noun.empty();
}

// Whether each file is one sample in a class folder. `type` is that of the largest, or null.
bool are_class_folders(const Shards& shards, const FormatType* type, const Options& options) {
  if (!shards.may_be_classes || holds_many_records(type)) return false;
  const std::string_view largest = shards.files.relative_name(shards.largest);
  // A table is no sample even if it is damaged, or only a pointer to one.
  if (type == nullptr && is_named_like_table(largest) && !reads_as_version_1(options)) return false;
  const bool is_one_document =
      type != nullptr && type->name == "jsonl" && largest.ends_with(".json") &&
      trimmed(shards.files.read(shards.largest, 0, 64 * kKiB)).find('\n') == std::string::npos;
  if (type != nullptr && !is_one_document && are_named_like_shards(shards.files)) {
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

// The format that the options or a file's name call for, whatever its first bytes are.
const FormatType* claimed_type(const DataFiles& data, const Options& options) {
  if (!options.format.empty()) return &format_named(options.format);
  // In a mix, `token-type` is for the datasets that need it.
  const FormatType* const seen = format_of(data.head);
  if (!options.token_type.empty())
    return seen != nullptr && seen->has_tokens ? seen : &format_named("tokens");
  for (const FormatType& type : format_types()) {
    if (type.claims != nullptr && type.first_state_version <= options.state_version &&
        type.claims(data, options))
      return &type;
  }
  return nullptr;
}

// That of the content, if the file is compressed. Null if it is unknown.
const FormatType* type_at_a_glance(const DataFiles& data, const Options& options) {
  std::string head = data.head;
  if (starts_like_zstd_or_xz(head)) {
    if (reads_as_version_1(options)) return nullptr;
    head = data.files.read(data.largest, 0, kPackedHeadBytes);
  }
  const FormatType* const type =
      format_of(is_compressed(data.head) ? inflate_head(head).value_or("") : head);
  return type != nullptr && type->first_state_version <= options.state_version ? type : nullptr;
}

std::unique_ptr<Format> open_as(const FormatType& type, const DataFiles& data,
                                const OpenContext& context) {
  if (context.options.sequence_length && !type.has_tokens) {
    throw OptionError(
        fmt::format("sequence-length: {} is read as {}, which it does not cut; for bare tokens, "
                    "set `token-type`; or else leave it unset",
                    data.files.name(), type.name));
  }
  if (type.name != "csv" && !(context.options.categorical + context.options.continuous).empty()) {
    context.notes.warn(fmt::format(
        "`categorical` and `continuous` do nothing for {}, which is read as {}; they are "
        "for CSV, so choose columns with `fields`",
        data.files.name(), type.name));
  }
  return type.open(data, context);
}

FoundFiles as_folder(FileSet files) {
  FoundFiles found{files.size() == 1 ? FoundFiles::Kind::file : FoundFiles::Kind::folder,
                   std::move(files)};
  for (std::size_t file = 0; file < found.files.size(); ++file) {
    const std::string_view name = found.files.relative_name(file);
    const std::string_view top = name.substr(0, name.find('/'));
    if (top != name && (found.folders.empty() || found.folders.back() != top))
      found.folders.emplace_back(top);
  }
  return found;
}

// NOLINTNEXTLINE(misc-no-recursion): once, since unzipped files have no store.
std::unique_ptr<Format> detect_and_open(const FoundFiles& found, const OpenContext& context,
                                        const FindTrainingSplit& find_training) {
  const Options& options = context.options;
  const FormatType* const stated = options.format.empty() ? nullptr : &format_named(options.format);
  const bool is_one_zip = found.kind == FoundFiles::Kind::file &&
                          found.files.name().ends_with(".zip") && found.files.store() &&
                          !reads_as_version_1(options);
  for (const FormatType& type : format_types()) {
    if (type.open_folder != nullptr && !is_one_zip &&
        (stated != nullptr ? stated == &type : type.matches_folder(found, options)))
      return type.open_folder(found, context);
  }

  const Shards shards = choose_shards(found, options);
  DataFiles data{shards.files,   shards.files,
                 shards.largest, shards.files.read(shards.largest, 0, kPageBytes),
                 find_training,  describe_foreign_file};
  const FormatType* const claimed = claimed_type(data, options);
  if (claimed == nullptr) {
    const FormatType* const type = type_at_a_glance(data, options);
    if (type != nullptr && type->open_folder != nullptr) return type->open_folder(found, context);
    if (are_class_folders(shards, type, options))
      return format_named("files").open_folder(found, context);
  }

  check_shards(found, shards, context);
  // Bare tokens may start like anything.
  const std::string largest = data.files.path(data.largest);
  const bool trusts_head = claimed == nullptr || claimed->name != "tokens" || is_one_zip ||
                           shards.has_compressed_names || without_compression(largest) != largest;
  if (trusts_head && data.head.starts_with("PK\3\4") && found.files.store())
    return detect_and_open(as_folder(unzipped(data.files, context)), context, find_training);
  if (claimed != nullptr && claimed->open == nullptr) return claimed->open_folder(found, context);
  if ((trusts_head && is_compressed(data.head)) || shards.has_compressed_names) {
    data.files = decompressed(data.files, is_compressed, context);
    data.head = data.files.read(data.largest, 0, kPageBytes);
  }
  return open_as(claimed != nullptr ? *claimed : detect_type(data, options), data, context);
}

std::unique_ptr<Format> open_connected(const std::string& name, const SharedStore& store,
                                       const OpenContext& context,
                                       const FindTrainingSplit& find_training) {
  std::unique_ptr<Format> format =
      detect_and_open(find_dataset(name, store, context.notes), context, find_training);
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

std::unique_ptr<Format> open_format(const std::string& stated_name, const OpenContext& context) {
  const std::string name = resolved_in_hub_cache(with_home(stated_name), context.notes);
  const SharedStore store = open_store(name, context.io, context.notes);
  const std::string path = without_secrets(name);
  return open_connected(path, store, context, finder_of_training_split(path, store, context));
}

}  // namespace forebay
