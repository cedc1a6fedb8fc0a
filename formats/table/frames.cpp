#include "formats/table/frames.hpp"

#include <fmt/core.h>

#include "base/checksum.hpp"
#include "formats/fields/row.hpp"
#include "formats/tokens/token_fields.hpp"

namespace forebay::table {
namespace {

// The pages of a chunk that hold some rows.
struct PageRange {
  PageRange(const Chunk& chunk, std::uint64_t first_row, std::uint64_t end_row)
      : first(page_of(chunk, first_row)),
        last(page_of(chunk, end_row - 1)),
        prefix(first < chunk.pages_with_prefix ? Extent{chunk.prefix.offset, chunk.prefix.size}
                                               : Extent{}),
        pages{chunk.pages[first].offset,
              chunk.pages[last].offset + chunk.pages[last].size - chunk.pages[first].offset} {}

  static std::size_t page_of(const Chunk& chunk, std::uint64_t row) {
    return std::ranges::upper_bound(chunk.pages, row, {}, &Page::first_row) - chunk.pages.begin() -
           1;
  }

  std::size_t first;
  std::size_t last;
  Extent prefix;  // These two are within the file.
  Extent pages;
};

double real(std::uint64_t number) { return static_cast<double>(number); }

// The share of a chunk's stored bytes that its first rows account for.
double share_before(const Chunk& chunk, std::uint64_t row, std::uint64_t rows) {
  if (row == rows) return 1;
  const auto first_row_of = [&](std::size_t page) {
    return page < chunk.pages.size() ? chunk.pages[page].first_row : rows;
  };
  const std::size_t page = PageRange::page_of(chunk, row);
  const double in_page =
      real(row - first_row_of(page)) / real(first_row_of(page + 1) - first_row_of(page));
  const double in_prefix =
      std::min(1.0, real(row) / std::max(1.0, real(first_row_of(chunk.pages_with_prefix))));
  const PageRange all(chunk, 0, rows);
  return (real(chunk.pages[page].offset - all.pages.offset) +
          in_page * real(chunk.pages[page].size) + in_prefix * real(all.prefix.size)) /
         std::max(1.0, real(all.pages.size + all.prefix.size));
}

std::uint64_t stored_bytes_of(const Chunk& chunk) {
  return chunk.pages.back().offset + chunk.pages.back().size - chunk.pages[0].offset;
}

}  // namespace

TableFrames::TableFrames(Container container, const FileSet& files, Catalog catalog,
                         const Options& options)
    : files_(files),
      catalog_(std::move(catalog)),
      sequence_length_(options.sequence_length.value_or(0)),
      has_boundaries_(wants_boundaries(options)) {
  for (const Catalog::Schema& schema : catalog_.schemas)
    schemas_.push_back(arrow_library(files.name()).open_schema(container, schema.stored));
  for (const Catalog::Group& group : catalog_.groups) {
    if (sequence_length_ == 0) {
      first_records_.push_back(records() + group.rows);
      continue;
    }
    // A column of nothing but nulls has no leaf.
    const std::uint64_t items =
        catalog_.schemas[group.schema].leaves[0] ? group.chunks[0].items : 0;
    first_tokens_.push_back(tokens() + items);
    first_records_.push_back(records() + items / sequence_length_);
  }
  if (records() == 0) return;
  if (sequence_length_ > 0) {
    fields_ = token_fields(options);
    framing_bytes_ = 2 * RowWriter::header_bytes(1) + (has_boundaries_ ? sequence_length_ : 0);
  }
  for (const Catalog::Column& column :
       std::span(catalog_.columns).first(sequence_length_ > 0 ? 0 : catalog_.columns.size())) {
    framing_bytes_ += RowWriter::header_bytes(column.type.levels()) +
                      column.type.length_fields() * RowWriter::header_bytes(1);
  }
  std::uint64_t decoded_bytes = 0;
  for (const Catalog::Group& group : catalog_.groups) {
    for (const Chunk& chunk : group.chunks) decoded_bytes += chunk.decoded_bytes;
  }
  record_bytes_ = decoded_bytes / records() + framing_bytes_ + RecordTable::bytes_for(1);
  if (sequence_length_ == 0) list_fields();
  cut_frames();
}

void TableFrames::list_fields() {
  for (std::size_t number = 0; number < catalog_.columns.size(); ++number) {
    const Catalog::Column& column = catalog_.columns[number];
    const Catalog::Group& first = catalog_.groups[0];
    const std::uint64_t length = first.chunks[number].items / first.rows;
    std::uint64_t bytes = 0;
    bool has_nulls = false;
    // Embeddings, say, are lists of one length. In few rows, the count may fit that by chance.
    bool is_even = column.type.levels() == 1 && length > 0 && records() >= 1000;
    for (const Catalog::Group& group : catalog_.groups) {
      const Chunk& chunk = group.chunks[number];
      bytes += chunk.decoded_bytes;
      has_nulls |= chunk.nulls > 0 || !catalog_.schemas[group.schema].leaves[number];
      is_even &= chunk.items == group.rows * length && chunk.nulls == 0;
    }
    LeafType type = column.type;
    if (is_even && !type.lists.empty()) type.lists[0] = static_cast<std::int64_t>(length);
    first_fields_.push_back(fields_.size());
    type.add_fields(has_nulls, real(bytes) * 9 / 8 / real(records() * record_bytes_), fields_);
    FieldSpec& field = fields_[first_fields_.back()];
    field.stated = {type.element, field.stated.value().shape, column.is_image,
                    !column.classes.empty()};
    // The survey has all of such a table's lengths, or enough of them.
    if (type.levels() == 1 && !type.lists.empty() && records() < 1000 && !has_nulls)
      field.varies = std::ranges::any_of(catalog_.groups, [&](const Catalog::Group& group) {
        return group.chunks[number].items != group.rows * length;
      });
  }
}

void TableFrames::cut_frames() {
  for (std::size_t number = 0; number < catalog_.groups.size(); ++number) {
    const Catalog::Group& group = catalog_.groups[number];
    const std::uint64_t start = first_records_[number];
    const auto add = [&](std::uint64_t first, std::uint64_t end) {
      if (first < end)
        frames_.push_back(
            {{(start + first) * record_bytes_, (end - first) * record_bytes_}, first == 0});
    };
    const Chunk& largest = *std::ranges::max_element(group.chunks, {}, stored_bytes_of);
    // A frame reads whole pages of the other columns, and should be worth that.
    std::uint64_t least_bytes = 0;
    for (const Chunk& chunk : group.chunks) {
      if (&chunk == &largest) continue;
      least_bytes += stored_bytes_of(chunk) / chunk.pages.size() +
                     scale(chunk.prefix.size, chunk.pages_with_prefix, chunk.pages.size());
    }
    const Page* first = largest.pages.data();
    for (const Page& page :
         std::span(largest.pages).first(sequence_length_ > 0 ? 0 : largest.pages.size())) {
      const bool is_coded = std::cmp_less(first - largest.pages.data(), largest.pages_with_prefix);
      if (page.offset - first->offset <= least_bytes + (is_coded ? largest.prefix.size : 0))
        continue;
      add(first->first_row, page.first_row);
      first = &page;
    }
    add(first->first_row, first_records_[number + 1] - start);
  }
}

Extent TableFrames::tokens_of(Extent record) const {
  const std::uint64_t number = record.offset / record_bytes_;
  const std::size_t group = group_of(number);
  return {first_tokens_[group] + (number - first_records_[group]) * sequence_length_,
          sequence_length_};
}

std::size_t TableFrames::group_of(std::uint64_t record) const {
  return std::upper_bound(first_records_.begin(), first_records_.end() - 1, record) -
         first_records_.begin() - 1;
}

Place TableFrames::place_of(std::uint64_t offset) const {
  const Catalog::Group& group = catalog_.groups[group_of(offset / record_bytes_)];
  return {files_.path(group.file), group.chunks[0].pages[0].offset};
}

std::uint64_t TableFrames::digest() const {
  std::uint64_t digest = 0;
  for (const Catalog::Column& column : catalog_.columns)
    digest = checksum(column.type.name, digest);
  for (const Catalog::Group& group : catalog_.groups) {
    for (const Chunk& chunk : group.chunks)
      digest = checksum(std::as_bytes(std::span(chunk.pages)), digest);
  }
  return digest;
}

std::uint64_t TableFrames::table_bytes() const {
  std::uint64_t bytes = frames_.size() * sizeof(Frame);
  for (const Catalog::Group& group : catalog_.groups) {
    for (const Chunk& chunk : group.chunks)
      bytes += sizeof chunk + (chunk.pages.size() + 1) * sizeof(Page);
  }
  return bytes;
}

std::uint64_t TableFrames::scratch_bytes() const {
  std::uint64_t most = 0;
  for (const Catalog::Group& group : catalog_.groups) {
    std::uint64_t bytes = 0;
    for (const Chunk& chunk : group.chunks) bytes += chunk.dictionary_bytes;
    most = std::max(most, bytes);
  }
  return 2 * most;  // Arrow unpacks a dictionary's page, and then copies its values.
}

FrameDecoder::Sizes TableFrames::sizes_of(const Rows& rows) const {
  Sizes sizes{0, (rows.end - rows.first) * framing_bytes_};
  for (const Chunk& chunk : rows.group->chunks) {
    const PageRange range(chunk, rows.first, rows.end);
    sizes.input_bytes += range.prefix.size + range.pages.size;
    const double share = share_before(chunk, rows.end, rows.group->rows) -
                         share_before(chunk, rows.first, rows.group->rows);
    // Whole pages that decode to their own size, as images do, leave little doubt.
    const bool is_sure =
        chunk.pages[range.first].first_row == rows.first && chunk.pages.size() > 1 &&
        chunk.decoded_bytes < (stored_bytes_of(chunk) + chunk.prefix.size) * 17 / 16;
    sizes.record_bytes += static_cast<std::uint64_t>(
        std::min(1.0, share * (is_sure ? 1.01 : 1.2)) * real(chunk.decoded_bytes) + 64);
  }
  return sizes;
}

FrameDecoder::Sizes TableFrames::sizes_of(Extent stretch) const {
  const std::uint64_t end = std::min(records(), divide_up(stretch.end(), record_bytes_));
  Sizes all;
  for (std::uint64_t record = stretch.offset / record_bytes_; record < end;) {
    const std::size_t number = group_of(record);
    const Catalog::Group& group = catalog_.groups[number];
    const std::uint64_t start = first_records_[number];
    const std::uint64_t first = std::exchange(record, std::min(end, first_records_[number + 1]));
    Sizes sizes{};
    if (sequence_length_ > 0) {
      const std::uint64_t token_bytes =
          sequence_length_ * size_of(catalog_.columns[0].type.element);
      sizes = {sizes_of({&group, 0, group.rows}).input_bytes,
               (record - first) * (framing_bytes_ + token_bytes)};
    } else {
      sizes = sizes_of({&group, first - start, record - start});
    }
    all = {all.input_bytes + sizes.input_bytes, all.record_bytes + sizes.record_bytes};
  }
  return all;
}

std::vector<FrameDecoder::Task> TableFrames::plan(std::span<const Extent> records,
                                                  std::string_view only_field) const {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < catalog_.columns.size(); ++column) {
    if (only_field.empty() || sequence_length_ > 0 ||
        catalog_.columns[column].type.name == only_field)
      columns.push_back(column);
  }
  std::vector<Task> tasks;
  for (std::size_t next = 0; next < records.size();) {
    const std::size_t number = group_of(records[next].offset / record_bytes_);
    const std::uint64_t start = first_records_[number];
    Selection selection{
        {&catalog_.groups[number], 0, catalog_.groups[number].rows}, next, {}, columns};
    // It goes on through the group, until a whole frame is not wanted.
    auto frame = std::ranges::partition_point(
        frames_, [&](const Frame& each) { return each.extent.end() <= records[next].offset; });
    for (; next < records.size(); ++next) {
      if (records[next].offset >= frame->extent.end() &&
          ((++frame)->starts_group || records[next].offset >= frame->extent.end()))
        break;
      selection.records.push_back(records[next].offset / record_bytes_ - start);
    }
    if (sequence_length_ == 0)
      selection.rows = {selection.rows.group, selection.records.front(),
                        selection.records.back() + 1};
    tasks.push_back(task_for(std::move(selection)));
  }
  return tasks;
}

FrameDecoder::Task TableFrames::task_for(Selection selection) const {
  const auto& [group, first, end] = selection.rows;
  Task task;
  for (const std::size_t column : selection.columns) {
    const PageRange range(group->chunks[column], first, end);
    for (const Extent input : {range.prefix, range.pages})
      task.inputs.push_back({files_.extent(group->file).offset + input.offset, input.size});
  }
  task.decode = [this, own = std::move(selection)](std::span<const Bytes> inputs,
                                                   const Emit& emit) { decode(own, inputs, emit); };
  return task;
}

void TableFrames::decode(const Selection& selection, std::span<const Bytes> inputs,
                         const Emit& emit) const {
  const auto& [group, first, end] = selection.rows;
  std::size_t done = 0;
  const Emit counted = [&](std::size_t record, Bytes row) {
    emit(selection.first_record + record, row);
    done = record + 1;
  };
  const auto spoil_the_rest = [&](std::string_view trouble) {
    RowWriter row;
    row.set_bad(trouble);
    while (done < selection.records.size()) counted(done, row.bytes());
  };
  try {
    Readers readers;
    for (const std::size_t column : selection.columns) {
      const Chunk& chunk = group->chunks[column];
      const std::optional<std::uint64_t> leaf = catalog_.schemas[group->schema].leaves[column];
      const std::span own = inputs.subspan(2 * readers.size());
      readers.push_back(leaf ? schemas_[group->schema]->open(*leaf, chunk, own[0], own[1])
                             : nullptr);
      if (leaf)
        readers.back()->skip(first - chunk.pages[PageRange::page_of(chunk, first)].first_row);
    }
    sequence_length_ > 0 ? decode_tokens(selection, *readers[0], counted)
                         : decode_rows(selection, readers, counted);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const BadRecord& bad) {
    spoil_the_rest(bad.what());
  } catch (const std::exception& error) {
    spoil_the_rest(fmt::format("its row group cannot be decoded: {}; restore the file from a copy",
                               trimmed(error.what(), ". \n")));
  }
}

void TableFrames::decode_rows(const Selection& selection, Readers& readers,
                              const Emit& emit) const {
  RowWriter row;
  LeafValue value;
  std::uint64_t next_row = selection.rows.first;
  for (std::size_t record = 0; record < selection.records.size(); ++record) {
    const std::uint64_t gap =
        selection.records[record] - std::exchange(next_row, selection.records[record] + 1);
    std::string trouble;
    row.clear();
    for (std::size_t place = 0; place < readers.size(); ++place) {
      const Catalog::Column& column = catalog_.columns[selection.columns[place]];
      value.clear(column.type);
      try {
        if (readers[place] && gap > 0) readers[place]->skip(gap);
        readers[place] ? readers[place]->read(value) : value.set_null();
      } catch (const BadRecord& bad) {
        trouble = bad.what();
        continue;
      }
      value.write(column.type, first_fields_[selection.columns[place]], row);
    }
    if (!trouble.empty()) row.set_bad(trouble);
    emit(record, row.bytes());
  }
}

void TableFrames::decode_tokens(const Selection& selection, LeafReader& reader,
                                const Emit& emit) const {
  const LeafType& type = catalog_.columns[0].type;
  const std::size_t width = size_of(type.element);
  const std::uint64_t row_bytes = sequence_length_ * width;
  RowWriter row;
  LeafValue list;
  std::string tokens;  // Of the record in hand.
  std::string starts(sequence_length_, '\0');
  std::size_t record = 0;
  for (std::uint64_t lists = 0, number = 0; record < selection.records.size(); ++lists) {
    if (lists == selection.rows.end) {
      throw BadRecord(
          "its row group has fewer tokens than the footer says, which does not count its empty "
          "lists",
          "write the file with statistics");
    }
    list.clear(type);
    reader.read(list);
    std::string_view rest = as_text(list.items());
    if (!rest.empty()) starts[tokens.size() / width] = 1;
    while (!rest.empty() && record < selection.records.size()) {
      const std::size_t count = std::min(rest.size(), row_bytes - tokens.size());
      tokens += rest.substr(0, count);
      rest.remove_prefix(count);
      if (tokens.size() < row_bytes) break;
      if (number++ == selection.records[record]) {
        row.clear();
        row.add_flat(0, type.element, as_bytes(tokens));
        if (has_boundaries_) row.add_flat(1, ElementType::boolean, as_bytes(starts));
        emit(record++, row.bytes());
      }
      tokens.clear();
      std::ranges::fill(starts, '\0');
    }
  }
}

}  // namespace forebay::table
