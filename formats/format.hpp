#pragma once

#include <memory>
#include <string_view>

#include "formats/decoder.hpp"
#include "formats/scan.hpp"
#include "io/file_set.hpp"

namespace forebay {

// A dataset opened in one format: it knows where the records lie, and what they hold. Immutable.
class Format {
 public:
  explicit Format(FileSet files) : files_(std::move(files)) {}
  virtual ~Format() = default;

  // As the option `format` takes it.
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] const FileSet& files() const { return files_; }

  // What the records' extents refer to.
  [[nodiscard]] virtual const Source& source() const { return files_.source(); }
  [[nodiscard]] virtual Place place_of(std::uint64_t offset) const {
    return files_.place_of(offset);
  }
  // The source's identity, narrowed by whatever decides the records, options aside.
  [[nodiscard]] virtual Source::Identity identity() const { return source().identity(); }

  // Tells `scan` of every record. It runs once, and not at all if the cache has the index. Throws
  // DataError.
  virtual void scan(Scan& scan) const = 0;

  // The label of the record at an offset, if that is known without reading it.
  [[nodiscard]] virtual std::optional<std::int64_t> listed_label(std::uint64_t /*offset*/) const {
    return std::nullopt;
  }

  // By label, if the dataset's own layout names them.
  [[nodiscard]] virtual std::span<const std::string> class_names() const { return {}; }

  // These take the schema that the scan left, and their results may refer to this object.
  // What parses its records, if anything does.
  [[nodiscard]] virtual std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const {
    return nullptr;
  }
  // That, without the fields that `ignore` names. Throws OptionError.
  [[nodiscard]] virtual std::unique_ptr<Decoder> decoder_for(std::string_view schema,
                                                             const Options& options) const {
    return ignoring(options.ignore, decoder(schema), files_.name());
  }
  // What gives each record without its framing, as "data".
  [[nodiscard]] virtual std::unique_ptr<Decoder> raw_decoder(std::string_view /*schema*/) const {
    return make_bytes_decoder();
  }

 private:
  FileSet files_;
};

}  // namespace forebay
