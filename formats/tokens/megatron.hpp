#pragma once

#include <functional>

#include "formats/fields/element_type.hpp"
#include "io/file_set.hpp"

namespace forebay::tokens {

// The .idx beside one of Megatron's .bin files.
class MegatronIndex {
 public:
  static constexpr std::string_view kMagic{"MMIDIDX\0\0", 9};

  // Checks its header against the sizes of both files. `indexes` must outlive it. Throws DataError.
  MegatronIndex(const FileSet& indexes, std::size_t file, std::uint64_t bin_bytes);

  [[nodiscard]] ElementType type() const { return type_; }
  // Calls visit(extent) for each document, with its place in the .bin. Throws DataError.
  void each_document(const std::function<void(Extent)>& visit) const;

 private:
  [[noreturn]] void fail(std::string_view cause) const;
  [[nodiscard]] std::uint64_t offsets_at() const;

  const FileSet& indexes_;
  std::size_t file_;
  std::uint64_t bin_bytes_;
  ElementType type_ = ElementType::uint16;
  std::uint64_t sequences_ = 0;
  std::uint64_t boundaries_ = 0;  // One more than the documents.
};

}  // namespace forebay::tokens
