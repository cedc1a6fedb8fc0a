#include <fmt/core.h>

#include <map>

#include "forebay/error.hpp"
#include "formats/fields/names.hpp"
#include "formats/npy/array.hpp"

namespace forebay::npy {
namespace {

std::string stem_of(std::string_view name) {
  name = without_compression(name);
  return std::string(extension_of(name) == "npy" ? without_extension(name) : name);
}

// "features" for "part-1/features_00003-of-00016".
std::string without_numbers(std::string name) {
  std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
  if (name.ends_with("-of-")) name.resize(name.size() - 4);
  const std::size_t start = name.find_first_not_of("-_. ", name.rfind('/') + 1);
  if (start == std::string::npos) return "data";
  return name.substr(start, name.find_last_not_of("-_. ") + 1 - start);
}

std::vector<Series> each_alone(const FileSet& files, std::span<const Array> arrays) {
  std::vector<Series> all(files.size());
  for (std::size_t file = 0; file < files.size(); ++file)
    all[file] = {stem_of(files.relative_name(file)), {file}, arrays[file].rows()};
  return all;
}

std::vector<Series> by_name(const FileSet& files, std::span<const Array> arrays) {
  std::vector<Series> all;
  std::map<std::string, std::size_t> places;
  for (const Series& alone : each_alone(files, arrays)) {
    std::string key = alone.name;
    std::erase_if(key, [](char letter) { return letter >= '0' && letter <= '9'; });
    const auto [place, is_new] = places.emplace(key, all.size());
    Series& series = is_new ? all.emplace_back(Series{alone.name}) : all[place->second];
    if (!is_new) series.name = without_numbers(alone.name);
    series.files.push_back(alone.files[0]);
    series.rows += alone.rows;
  }
  return all;
}

// The numbers in each file's name, without those that all share; each padded, to compare as text.
std::map<std::size_t, std::vector<std::string>> numbers_of(const FileSet& files,
                                                           const Series& series) {
  constexpr std::string_view kDigits = "0123456789";
  std::map<std::size_t, std::vector<std::string>> numbers;
  for (const std::size_t file : series.files) {
    std::vector<std::string>& own = numbers[file];
    const std::string_view name = files.relative_name(file);
    for (std::size_t end = 0, at = 0;
         (at = name.find_first_of(kDigits, end)) != std::string_view::npos;) {
      end = name.find_first_not_of(kDigits, at);
      own.push_back(fmt::format("{:0>20}", name.substr(at, end - at)));
    }
  }
  const std::vector<std::string> first = numbers.begin()->second;
  for (std::size_t place = first.size(); place-- > 0;) {
    const bool is_shared = std::ranges::all_of(numbers, [&](const auto& own) {
      return place < own.second.size() && own.second[place] == first[place];
    });
    if (!is_shared) continue;
    for (auto& [file, own] : numbers) own.erase(own.begin() + static_cast<std::ptrdiff_t>(place));
  }
  return numbers;
}

// Rows are paired by position, so shards are sorted by number: "x_9" before "x_10". An order that
// braces state is kept.
void pair_shards(const FileSet& files, std::span<const Array> arrays, std::vector<Series>& all) {
  std::map<std::size_t, std::vector<std::string>> numbers;
  std::map<std::size_t, const Series*> first_by_count;
  for (Series& series : all) {
    numbers.merge(numbers_of(files, series));
    if (files.pattern().find('{') == std::string::npos)
      std::ranges::stable_sort(series.files, {}, [&](std::size_t file) { return numbers[file]; });
    const Series& model = *first_by_count.emplace(series.files.size(), &series).first->second;
    for (std::size_t shard = 0; shard < series.files.size(); ++shard) {
      const std::size_t ours = series.files[shard];
      const std::size_t theirs = model.files[shard];
      if (numbers[ours] == numbers[theirs] && arrays[ours].rows() == arrays[theirs].rows())
        continue;
      throw DataError(
          fmt::format("{}: it would lie beside {}, but they differ in their {}; save the shards of "
                      "all arrays alike, and check that none is missing",
                      files.path(ours), files.path(theirs),
                      numbers[ours] == numbers[theirs] ? "rows" : "numbers"));
    }
  }
}

}  // namespace

std::vector<Series> group_into_series(const FileSet& files, std::span<const Array> arrays) {
  const auto other_rows = [](const std::vector<Series>& all) {
    return std::ranges::find_if(all,
                                [&](const Series& series) { return series.rows != all[0].rows; });
  };
  std::vector<Series> all = by_name(files, arrays);
  if (const auto other = other_rows(all); other != all.end()) {
    // Names that differ only in digits may be fields rather than shards: x1.npy, x2.npy and y.npy.
    if (std::vector<Series> alone = each_alone(files, arrays); other_rows(alone) == alone.end())
      return alone;
    throw DataError(fmt::format(
        "{}: {} has {} rows and {} has {}, so they cannot lie side by side; name only arrays that "
        "belong together, as in '{{x,y}}_train.npy'; shards need names that differ only in digits",
        files.name(), quote(all[0].name), all[0].rows, quote(other->name), other->rows));
  }
  for (const Series& series : all) {
    const Array& first = arrays[series.files[0]];
    for (const std::size_t file : series.files) {
      if (arrays[file].leaves == first.leaves && arrays[file].row_bytes == first.row_bytes)
        continue;
      throw DataError(fmt::format(
          "{}: its rows differ in dtype or shape from those of {}; save shards alike, or give "
          "arrays that are different fields names that differ in more than digits",
          files.path(file), files.path(series.files[0])));
    }
  }
  if (all.size() > 1) pair_shards(files, arrays, all);
  return all;
}

}  // namespace forebay::npy
