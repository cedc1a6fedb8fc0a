#include "formats/table/catalog.hpp"

#include <fmt/format.h>

#include <atomic>
#include <future>
#include <map>

#include "base/checksum.hpp"
#include "base/plugin.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/table/columns.hpp"

namespace forebay::table {
namespace {

// A footer's parts lie close together, so one read often serves the next few.
ArrowLibrary::Read reader_of(const FileSet& files, std::size_t file, Container container) {
  const std::uint64_t least = container == Container::parquet ? 64 * kKiB : kPageBytes;
  return [&files, file, least, start = std::uint64_t{0}, held = std::string()](
             std::uint64_t offset, std::uint64_t size) mutable {
    if (offset < start || offset + size > start + held.size())
      held = files.read(file, start = offset, std::max(size, least));
    return as_bytes(held).subspan(offset - start, size);
  };
}

void require_sound(const Chunk& chunk, std::uint64_t rows, std::uint64_t file_bytes) {
  const auto is_within = [&](const Page& page) {
    return page.offset <= file_bytes && page.size <= file_bytes - page.offset;
  };
  // Past these, sums could overflow.
  constexpr std::uint64_t kMostRows = std::uint64_t{1} << 32U;
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 40U;
  bool is_sound = is_within(chunk.prefix) && chunk.pages[0].first_row == 0 && rows < kMostRows &&
                  chunk.decoded_bytes < kMostBytes && chunk.items < kMostBytes &&
                  chunk.dictionary_bytes < kMostBytes;
  for (const Page* before = nullptr; const Page& page : chunk.pages) {
    is_sound &= is_within(page) && page.first_row < rows &&
                (before == nullptr || (page.first_row > before->first_row &&
                                       page.offset >= before->offset + before->size));
    before = &page;
  }
  if (!is_sound) throw std::runtime_error("a column's pages are out of place");
}

// Reads the files' footers, many at once, since each may take a few round trips.
class CatalogMaker {
 public:
  CatalogMaker(Container container, const FileSet& files, const OpenContext& context)
      : container_(container),
        files_(files),
        context_(context),
        library_(arrow_library(files.name())),
        results_(files.size()) {}

  Catalog make() {
    // The first sound file decides the columns.
    for (; next_ < files_.size() && catalog_.columns.empty(); ++next_) take(next_);
    take_the_rest();
    for (std::size_t file = 0; file < files_.size(); ++file) add(file, std::move(results_[file]));
    return std::move(catalog_);
  }

 private:
  struct Result {
    std::exception_ptr error{};
    std::string trouble{};
    std::uint64_t signature = 0;
    std::vector<Leaf> leaves{};  // By column.
    std::vector<RowGroup> groups{};
  };
  struct KnownSchema {
    Catalog::Schema schema{};
    std::uint64_t most_rows = 0;
    std::optional<std::uint64_t> number{};
  };

  void take_the_rest() {
    constexpr std::size_t kMostAtOnce = 32;
    const auto work = [this](bool reports) {
      for (std::size_t file = 0; (file = next_++) < files_.size();) {
        take(file);
        if (reports) context_.notes.progress("reading footers", file, files_.size());
      }
    };
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < std::min(kMostAtOnce, files_.size()))
      helpers.push_back(std::async(std::launch::async, work, false));
    try {
      work(true);
    } catch (...) {
      next_ = files_.size();
      throw;
    }
  }

  void take(std::size_t file) try {
    const std::uint64_t size_bytes = files_.extent(file).size;
    if (size_bytes == 0) return;
    const auto table =
        library_.open_file(container_, size_bytes, reader_of(files_, file, container_));
    if (catalog_.columns.empty()) {
      catalog_.columns = choose_columns(*table, files_.name(), context_.options, catalog_.warnings);
      first_file_ = file;
      column_count_ = table->leaves().size();
    }
    const std::vector<std::size_t> leaves = find_columns(*table, file);
    Result result{.signature = checksum(table->signature()), .groups = table->row_groups(leaves)};
    std::erase_if(result.groups, [](const RowGroup& group) { return group.rows == 0; });
    std::uint64_t most_rows = 0;
    for (const RowGroup& group : result.groups) {
      for (const Chunk& chunk : group.chunks) require_sound(chunk, group.rows, size_bytes);
      most_rows = std::max(most_rows, group.rows);
    }
    for (const std::size_t leaf : leaves) result.leaves.push_back(table->leaves()[leaf]);

    const std::lock_guard lock(mutex_);
    if (KnownSchema& known = schemas_[result.signature]; most_rows > known.most_rows) {
      known = {{table->stored_schema(), {}}, most_rows};
      for (const std::size_t leaf : leaves) {
        known.schema.leaves.push_back(table->leaves()[leaf].is_all_null ? std::nullopt
                                                                        : std::optional(leaf));
      }
    }
    results_[file] = std::move(result);
  } catch (const Error&) {
    results_[file].error = std::current_exception();
    next_ = files_.size();
  } catch (const std::exception& error) {
    results_[file].trouble = fmt::format(
        "{}: its metadata cannot be read as {}: {}; copy the file again", files_.path(file),
        container_ == Container::parquet ? "Parquet's" : "Arrow's", trimmed(error.what(), ". \n"));
  }

  [[noreturn]] void differs(std::size_t file, const std::string& how) const {
    throw DataError(fmt::format(
        "{}: {}, unlike {}; name only files of one table, or choose `fields` that all have alike",
        files_.path(file), how, files_.path(first_file_)));
  }

  [[nodiscard]] std::vector<std::size_t> find_columns(const TableFile& table,
                                                      std::size_t file) const {
    const std::vector<Leaf>& all = table.leaves();
    const auto labels = class_labels_of(table);
    std::vector<std::size_t> leaves;
    for (const Catalog::Column& column : catalog_.columns) {
      const std::string& name = column.type.name;
      const auto leaf = std::ranges::find_if(
          all, [&](const Leaf& each) { return each.type.name == name && each.unreadable.empty(); });
      if (leaf == all.end()) differs(file, "it lacks " + quote(name));
      for (const auto& [label, names] : labels) {
        if (label == name && names != column.classes)
          differs(file, "it has other classes for " + quote(name));
      }
      leaves.push_back(leaf - all.begin());
    }
    const Options& options = context_.options;
    if (all.size() > column_count_ && options.fields.empty() && options.ignore.empty() &&
        !options.sequence_length)
      differs(file, fmt::format("it has {} columns", all.size()));
    return leaves;
  }

  void add(std::size_t file, Result result) {
    if (result.error) std::rethrow_exception(result.error);
    if (!result.trouble.empty()) {
      if (context_.options.on_error == OnError::fail)
        throw DataError(result.trouble + ", or set `on-error` to skip");
      return catalog_.bad_files.push_back(result.trouble);
    }
    if (result.groups.empty()) return;
    for (std::size_t number = 0; number < result.leaves.size(); ++number) {
      const Leaf& leaf = result.leaves[number];
      Catalog::Column& column = catalog_.columns[number];
      if (leaf.is_all_null) continue;
      if (std::exchange(column.is_all_null, false))
        std::tie(column.type, column.unit) = std::tie(leaf.type, leaf.unit);
      if (column.type != leaf.type || column.unit != leaf.unit)
        differs(file, "it has another type for " + quote(leaf.type.name));
    }
    KnownSchema& known = schemas_.at(result.signature);
    if (!known.number) {
      known.number = catalog_.schemas.size();
      catalog_.schemas.push_back(std::move(known.schema));
    }
    for (RowGroup& group : result.groups)
      catalog_.groups.push_back(
          {file, known.number.value_or(0), group.rows, std::move(group.chunks)});
  }

  Container container_;
  const FileSet& files_;
  const OpenContext& context_;
  const ArrowLibrary& library_;
  Catalog catalog_;
  std::size_t first_file_ = 0;
  std::size_t column_count_ = 0;  // Of that file's leaves.
  std::atomic<std::size_t> next_ = 0;
  std::vector<Result> results_;  // By file.
  std::mutex mutex_;
  std::map<std::uint64_t, KnownSchema> schemas_;  // By signature.
};

}  // namespace

const ArrowLibrary& arrow_library(std::string_view dataset) {
  void* const entry = find_in_plugin("libforebay_arrow.so", "forebay_arrow_library");
  if (entry == nullptr) {
    throw Error(fmt::format(
        "{}: this Forebay was built without Apache Arrow, which Parquet and Arrow need; build it "
        "again as docs/install.md says",
        dataset));
  }
  return *reinterpret_cast<decltype(&forebay_arrow_library)>(entry)();
}

Catalog Catalog::of(Container container, const FileSet& files, const OpenContext& context) {
  const Options& options = context.options;
  const std::string subject = fmt::format(
      "footers 2 {:x}",
      checksum(fmt::format("{}\1{}\1{}\1{}", options.sequence_length ? "\1" : options.fields,
                           options.ignore, options.label, container == Container::parquet)));
  const std::string stored = remembered(files, subject, context, [&] {
    Catalog made = CatalogMaker(container, files, context).make();
    return Archive::save(made);
  });
  Catalog catalog;
  Archive::load(stored, catalog);
  return catalog;
}

}  // namespace forebay::table
