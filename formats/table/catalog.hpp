#pragma once

#include "formats/fields/archive.hpp"
#include "formats/open_context.hpp"
#include "formats/table/arrow_api.hpp"
#include "io/file_set.hpp"

namespace forebay::table {

// What the footers of a table's files say of the leaves that a job reads.
struct Catalog {
  struct Column {
    void transfer(Archive& archive) { archive(type, unit, is_image, is_all_null, classes); }

    LeafType type;
    std::string unit{};
    bool is_image = false;
    bool is_all_null = false;
    std::vector<std::string> classes{};  // By label, for a ClassLabel.
  };
  struct Schema {
    void transfer(Archive& archive) { archive(stored, leaves); }

    std::string stored;
    // By column: its number among this schema's leaves. Unset where it has only nulls.
    std::vector<std::optional<std::uint64_t>> leaves;
  };
  struct Group {
    void transfer(Archive& archive) { archive(file, schema, rows, chunks); }

    std::uint64_t file = 0;
    std::uint64_t schema = 0;
    std::uint64_t rows = 0;     // Above 0.
    std::vector<Chunk> chunks;  // By column. Their pages ascend, and lie within the file.
  };

  // From the cache, or else from the files. With `sequence-length`, its one column has the tokens.
  // Throws Error.
  static Catalog of(Container container, const FileSet& files, const OpenContext& context);
  void transfer(Archive& archive) { archive(columns, schemas, groups, warnings, bad_files); }

  std::vector<Column> columns;
  std::vector<Schema> schemas;
  std::vector<Group> groups;
  std::vector<std::string> warnings;
  std::vector<std::string> bad_files;  // Why each is skipped.
};

}  // namespace forebay::table
