#include "formats/registry/shards.hpp"

#include <fmt/core.h>

#include <numeric>
#include <unordered_set>

#include "base/options/table.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"
#include "formats/registry/hub_layout.hpp"
#include "formats/registry/registry.hpp"

namespace forebay {
namespace {

using Text = std::string_view;

bool ends_with_any(Text name, std::initializer_list<Text> ends) {
  return std::ranges::any_of(ends,
                             [lower = lower_case(name)](Text end) { return lower.ends_with(end); });
}

// Indexes, checksums, locks and READMEs, which are left out silently.
bool is_companion(Text name) {
  const std::string base = lower_case(base_name(name));
  const std::size_t dot = base.find('.');
  const Text stem = Text(base).substr(0, dot);
  const bool is_prose = dot == Text::npos || ends_with_any(base, {".txt", ".md", ".rst"});
  return (is_prose && (stem == "readme" || stem == "license" || stem == "licence")) ||
         (base.starts_with('_') && dot == Text::npos) || base == "property" ||
         base == "thumbs.db" || base == "desktop.ini" ||
         ends_with_any(base, {".idx", ".index", ".lst", ".crc", ".md5", ".sha1", ".sha256", "sums",
                              "lock.mdb", "-lock"});
}

// Backups and partial downloads.
bool is_leftover(Text name) {
  return ends_with_any(name, {"~", ".bak", ".orig", ".old", ".tmp", ".partial", ".crdownload"});
}

bool is_nested(Text name) { return name.find('/') != Text::npos; }

// How a dropped file is reported: not at all, as holding no samples, or as perhaps holding some.
enum class Loss { silent, none, possible };

class ShardChooser {
 public:
  explicit ShardChooser(const FileSet& all) : all_(all), chosen_(all.size()), left_out_(all) {
    std::iota(chosen_.begin(), chosen_.end(), 0);
  }

  [[nodiscard]] const std::vector<std::size_t>& chosen() const { return chosen_; }
  [[nodiscard]] const LeftOut& left_out() const { return left_out_; }

  // The size of the chosen files whose names satisfy `holds`.
  template <class Holds>
  [[nodiscard]] std::uint64_t bytes_where(Holds holds) const {
    std::uint64_t bytes = 0;
    for (const std::size_t file : chosen_)
      bytes += holds(all_.relative_name(file)) ? all_.extent(file).size : 0;
    return bytes;
  }

  // Drops the files whose names satisfy `holds`, unless no data would remain.
  template <class Holds>
  void drop(Holds holds, Loss loss) {
    if (bytes_where([&](Text name) { return !holds(name); }) == 0) return;
    std::erase_if(chosen_, [&](std::size_t file) {
      if (!holds(all_.relative_name(file))) return false;
      if (loss == Loss::none) left_out_.add_known(file);
      if (loss == Loss::possible) left_out_.add(file);
      return true;
    });
  }

  // Drops those files only if they hold less than half of the bytes.
  template <class Holds>
  void drop_lesser(Holds holds) {
    if (bytes_where(holds) < bytes_where([&](Text name) { return !holds(name); }))
      drop(holds, Loss::possible);
  }

  // Drops "a.gz" if "a" is there too, as after `gunzip --keep`.
  void drop_compressed_duplicates() {
    std::unordered_set<Text> names;
    for (const std::size_t file : chosen_) names.insert(all_.relative_name(file));
    drop(
        [&](Text name) {
          const Text plain = without_compression(name);
          return plain != name && names.contains(plain);
        },
        Loss::none);
  }

  // For example, img2dataset leaves "00000.parquet" beside "00000.tar".
  void drop_companions_of_archives() {
    const auto stem_of = [](Text name) {
      return name.substr(0, name.find('.', name.size() - base_name(name).size()));
    };
    std::unordered_set<Text> stems;
    for (const std::size_t file : chosen_) {
      if (is_named_like_archive(all_.relative_name(file)))
        stems.insert(stem_of(all_.relative_name(file)));
    }
    drop(
        [&](Text name) {
          return stems.contains(stem_of(name)) &&
                 (is_named_like_text(name) || is_one_of(extension_of(name), {"parquet", "npy"}));
        },
        Loss::none);
  }

 private:
  const FileSet& all_;
  std::vector<std::size_t> chosen_;
  LeftOut left_out_;
};

void refuse_folder_of_databases(const FileSet& all) {
  for (std::size_t file = 0; file < all.size(); ++file) {
    const Text name = all.relative_name(file);
    if (!is_nested(name) ||
        std::ranges::count(format_types(), base_name(name), &FormatType::database_file) == 0)
      continue;
    const std::string path = all.path(file);
    throw DataError(
        fmt::format("{}: it has databases in folders of their own; name one, such as {}",
                    all.name(), path.substr(0, path.rfind('/'))));
  }
}

// Shards lie either in a folder itself, or in its subfolders.
void choose_level(ShardChooser& chooser, const FileSet& all, const Options& options) {
  const auto is_top = [](Text name) { return !is_nested(name); };
  const auto has = [&](auto holds, auto is_on_level) {
    return chooser.bytes_where([&](Text name) { return holds(name) && is_on_level(name); }) > 0;
  };
  const auto is_data = [](Text name) {
    return !is_named_like_document(name) && !is_bookkeeping(name);
  };
  if (!reads_as_version_1(options) && has(is_data, is_top)) {
    for (const std::size_t file : chooser.chosen()) {
      const Text name = all.relative_name(file);
      const auto is_alike = [&](Text other) { return extension_of(other) == extension_of(name); };
      if (is_nested(name) || !is_data(name) || extension_of(name) == "txt") continue;
      if (!has(is_alike, is_nested)) break;
      throw DataError(fmt::format(
          "{}: it has files like {} both in itself and in its folders, which may be other splits "
          "or copies; name the dataset's own with a pattern, as in '*.{}' or '**/*.{}'",
          all.name(), quote(name), extension_of(name), extension_of(name)));
    }
  }
  const std::size_t nested = std::ranges::count_if(
      chooser.chosen(), [&](std::size_t file) { return is_nested(all.relative_name(file)); });
  const bool has_archives = has(is_named_like_archive, is_top);
  if (has_archives != has(is_named_like_archive, is_nested) ? has_archives
                                                            : 2 * nested <= chooser.chosen().size())
    return chooser.drop(is_nested, Loss::possible);
  refuse_folder_of_databases(all);
  chooser.drop(is_top, Loss::possible);
}

// A repository on the Hub has scripts and cards, and `datasets` leaves the results of map() beside
// what it has saved.
void drop_companions_of_tables(ShardChooser& chooser, const FileSet& all) {
  chooser.drop([](Text name) { return name.ends_with(".json") && is_bookkeeping(name); },
               Loss::none);
  const auto is_other = [](Text name) { return !is_named_like_table(name); };
  if (chooser.bytes_where(is_named_like_table) == 0) return;
  const auto has = [&](std::initializer_list<Text> ends) {
    return chooser.bytes_where(
               [&](Text name) { return ends_with_any(without_compression(name), ends); }) > 0;
  };
  if (has({".jsonl", ".ndjson"}) && has({".csv", ".tsv", ".npy"})) {
    throw DataError(all.name() +
                    ": it has JSONL beside other tables, and either may be the dataset; name its "
                    "files with a pattern, as in '*.jsonl'");
  }
  chooser.drop(
      [](Text name) { return base_name(name).starts_with("cache-") && name.ends_with(".arrow"); },
      Loss::none);
  if (chooser.bytes_where([&](Text name) {
        return is_other(name) && !is_named_like_document(name);
      }) < chooser.bytes_where(is_named_like_table))
    chooser.drop(is_other, Loss::possible);
}

// Any file would pass for bare tokens, such as the meta.pkl that nanoGPT writes.
void drop_other_extensions(ShardChooser& chooser, const FileSet& all) {
  const std::size_t largest = std::ranges::max(
      chooser.chosen(), {}, [&](std::size_t file) { return all.extent(file).size; });
  const auto kind_of = [](Text name) { return extension_of(without_compression(name)); };
  chooser.drop([&](Text name) { return kind_of(name) != kind_of(all.relative_name(largest)); },
               Loss::possible);
}

void drop_other_files(ShardChooser& chooser, const FoundFiles& found, const Options& options) {
  chooser.drop(is_companion, Loss::silent);
  chooser.drop(is_leftover, Loss::none);
  chooser.drop(is_named_like_image, Loss::possible);
  chooser.drop_companions_of_archives();
  if (!reads_as_version_1(options)) drop_companions_of_tables(chooser, found.files);
  if (!options.token_type.empty()) drop_other_extensions(chooser, found.files);
  if (found.kind == FoundFiles::Kind::folder) choose_level(chooser, found.files, options);
  chooser.drop(is_named_like_document, Loss::none);
  chooser.drop_compressed_duplicates();
  // A small text file beside archives or tables is no shard: it may list the classes.
  chooser.drop_lesser([](Text name) { return ends_with_any(name, {".txt"}); });
  if (chooser.bytes_where([](Text name) {
        return ends_with_any(name, {".gz", ".dat", ".data"});
      }) == 0)
    chooser.drop_lesser([](Text name) { return ends_with_any(name, {".csv", ".tsv"}); });
}

// A shard whose name has no split counts as training data.
void require_one_split(const FileSet& shards, const Options& options) {
  const auto kind_of_shard = [&](std::size_t file) {
    return std::max(split_of(shards.relative_name(file)), Split::training);
  };
  for (std::size_t file = 1; file < shards.size(); ++file) {
    if (kind_of_shard(file) == kind_of_shard(0)) continue;
    return refuse_mixed_splits(
        shards.name(),
        fmt::format("{} and {}", quote(shards.relative_name(0)), quote(shards.relative_name(file))),
        options);
  }
}

void warn_of_empty_shards(const FileSet& shards, Notes& notes) {
  std::size_t empty = 0;
  std::size_t first = 0;
  for (std::size_t file = 0; file < shards.size(); ++file) {
    if (shards.extent(file).size == 0 && empty++ == 0) first = file;
  }
  if (empty == 0) return;
  notes.warn(fmt::format("{} is empty{}; copy it again, or remove it if it never had records",
                         shards.path(first),
                         empty == 1 ? "" : fmt::format(", like {} more of the files", empty - 1)));
}

}  // namespace

Shards choose_shards(const FoundFiles& found, const Options& options) {
  const FileSet& all = found.files;
  if (found.kind == FoundFiles::Kind::file) return {all, LeftOut(all)};
  ShardChooser chooser(all);
  if (found.kind != FoundFiles::Kind::names) drop_other_files(chooser, found, options);

  Shards shards{all.select(chooser.chosen()), chooser.left_out()};
  const FileSet& files = shards.files;
  for (std::size_t file = 0; file < files.size(); ++file) {
    if (files.extent(file).size > files.extent(shards.largest).size) shards.largest = file;
    shards.has_compressed_names |=
        ends_with_any(files.relative_name(file), {".gz", ".tgz", ".zst", ".zstd", ".xz"});
  }
  const Text first = files.relative_name(0);
  // "day=3/part-0.csv" is a table in partitions.
  shards.may_be_classes = found.kind == FoundFiles::Kind::folder && is_nested(first) &&
                          first.substr(0, first.find('/')).find('=') == Text::npos;
  return shards;
}

bool are_named_like_shards(const FileSet& shards) {
  const Text name = shards.relative_name(0);
  return ends_with_any(without_compression(name), {".csv", ".tsv", ".jsonl", ".ndjson"}) ||
         ends_with_any(name, {".json.gz", ".json.zst"}) ||
         std::ranges::any_of(letter_runs(name), [](Text word) {
           return is_one_of(lower_case(word), {"part", "shard", "chunk", "batch", "x", "features"});
         });
}

void check_shards(const FoundFiles& found, const Shards& shards, const OpenContext& context) {
  if (!found.has_braces) require_one_split(shards.files, context.options);
  check_table_shards(found, shards.files, context);
  shards.left_out.report(context.notes);
  if (shards.may_be_classes && found.folders.size() > 1) {
    context.notes.note(fmt::format(
        "the files of {} folders, such as {} and {}, are read as one dataset", found.folders.size(),
        quote(found.folders.front()), quote(found.folders.back())));
  }
  warn_of_empty_shards(shards.files, context.notes);
}

}  // namespace forebay
