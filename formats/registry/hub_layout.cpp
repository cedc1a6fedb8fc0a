#include "formats/registry/hub_layout.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"
#include "io/remote/hub_name.hpp"

namespace forebay {
namespace {

namespace fs = std::filesystem;

std::string snapshot_of(const fs::path& repository, const std::string& revision) {
  std::string commit = revision;
  std::ifstream(repository / "refs" / revision) >> commit;
  std::error_code unknown;
  if (fs::is_directory(repository / "snapshots" / commit, unknown))
    return repository / "snapshots" / commit;
  throw DataError(
      fmt::format("{}: the Hub's cache has no snapshot of {}; download it, or name one of the "
                  "folders in snapshots",
                  repository.string(), quote(revision)));
}

// "train-00003-of-00008.parquet" is one of 8 shards of "train".
struct NumberedShard {
  explicit NumberedShard(std::string_view name) {
    const std::size_t of = name.rfind("-of-");
    if (of == std::string_view::npos) return;
    const std::string_view digits = name.substr(of + 4);
    count = integer_in<std::uint64_t>(digits.substr(0, digits.find_first_not_of("0123456789")))
                .value_or(0);
    if (count > 0) set = name.substr(0, name.find_last_not_of("0123456789", of - 1) + 1);
  }

  std::string_view set;  // With its folder.
  std::uint64_t count = 0;
};

// Two folders at one level are splits if either is named like one, or if `datasets` says so.
bool are_in_other_splits(std::string_view one, std::string_view other, bool is_dataset_dict) {
  one = folder_of(one);
  other = folder_of(other);
  while (!one.empty() && !other.empty()) {
    const std::string_view ours = take_until(one, '/');
    const std::string_view theirs = take_until(other, '/');
    if (ours == theirs) continue;
    const auto is_split = [](std::string_view folder) {
      return split_of_word(folder.substr(folder.starts_with("partial-") ? 8 : 0)) != Split::unnamed;
    };
    if (is_dataset_dict || is_split(ours) || is_split(theirs)) return true;
  }
  return false;
}

void require_one_set(const FoundFiles& found, const FileSet& shards, const Options& options) {
  const bool is_dataset_dict = found.files.file_named("dataset_dict.json").has_value();
  const std::string_view first = shards.relative_name(0);
  // A pattern may well join several folders, such as languages.
  const auto set_of = [&](std::string_view name) {
    const std::string_view set = NumberedShard(name).set;
    return found.kind == FoundFiles::Kind::folder ? set : base_name(set);
  };
  for (std::size_t file = 1; file < shards.size(); ++file) {
    const std::string_view name = shards.relative_name(file);
    const bool is_named = split_of(base_name(name)) != Split::unnamed;
    if (set_of(name) != set_of(first) || are_in_other_splits(first, name, is_dataset_dict) ||
        is_named != (split_of(base_name(first)) != Split::unnamed)) {
      return refuse_mixed_splits(shards.name(), fmt::format("{} and {}", quote(first), quote(name)),
                                 options);
    }
    const std::string_view before = shards.relative_name(file - 1);
    if (folder_of(before) == folder_of(name) &&
        NumberedShard(before).count != NumberedShard(name).count) {
      return refuse_to_guess(
          options, fmt::format("{}: {} and {} are from different savings, and may hold the same "
                               "records; delete the older, or name the newer with a pattern",
                               shards.name(), quote(before), quote(name)));
    }
  }
}

// How many shards there should be; 0 if nothing says.
std::uint64_t stated_shards(const FoundFiles& found, const FileSet& shards) {
  if (extension_of(without_compression(shards.relative_name(0))) != "mds")
    return NumberedShard(shards.relative_name(0)).count;
  const std::optional<std::size_t> index = found.files.file_named("index.json");
  if (!index) return 0;
  const auto listed =
      nlohmann::json::parse(found.files.read(*index, 0, kGiB), nullptr, /*allow_exceptions=*/false);
  return listed.contains("shards") ? listed["shards"].size() : 0;
}

}  // namespace

std::string resolved_in_hub_cache(const std::string& name, Notes& notes) {
  std::string path;
  if (name.starts_with("hf://")) {
    if (!remote::is_hub_offline()) return name;
    const remote::HubName parts(name);
    path = join_path(snapshot_of(remote::hub_cache_of(parts), parts.revision), parts.path);
  } else {
    const std::size_t start = ('/' + name).rfind("/datasets--");
    if (start == std::string::npos) return name;
    const std::size_t end = std::min(name.find('/', start), name.size());
    const fs::path repository = name.substr(0, end);
    const std::string_view rest = trimmed(std::string_view(name).substr(end), "/");
    std::error_code unknown;
    if (!fs::exists(repository / "snapshots", unknown) ||
        is_one_of(rest.substr(0, rest.find('/')), {"snapshots", "blobs"}))
      return name;
    path = join_path(snapshot_of(repository, "main"), rest);
  }
  notes.note(fmt::format("{} is read from {}", name, path));
  return path;
}

void check_table_shards(const FoundFiles& found, const FileSet& shards,
                        const OpenContext& context) {
  const std::string_view first = shards.relative_name(0);
  const bool is_json = extension_of(without_compression(first)) == "json";
  if (found.has_braces || (!is_named_like_table(first) && !is_json)) return;
  require_one_set(found, shards, context.options);
  const std::uint64_t stated = stated_shards(found, shards);
  const bool is_folder = found.kind == FoundFiles::Kind::folder;
  if (stated > 0 && shards.size() > stated && is_folder) {
    refuse_to_guess(context.options,
                    fmt::format("{}: it has {} shards, where there should be {}; delete those of "
                                "an older saving, or name all with a pattern",
                                shards.name(), shards.size(), stated));
  }
  if (shards.size() >= stated || found.kind == FoundFiles::Kind::file) return;
  const std::string cause =
      fmt::format("{}: it has only {} of its {} shards", shards.name(), shards.size(), stated);
  if (!is_folder) return context.notes.warn(cause + "; if that is wrong, download the rest");
  refuse_to_guess(context.options, cause + "; download the rest, or name these with a pattern");
}

}  // namespace forebay
