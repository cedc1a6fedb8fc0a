#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/notes.hpp"
#include "forebay/options.hpp"
#include "formats/decoder.hpp"
#include "formats/index.hpp"
#include "io/local_file.hpp"

namespace forebay {

struct ScanResult {
  std::uint64_t bytes_read = 0;
  std::string remark;  // A choice that the user should know of, if the scan made one.
};

// A dataset opened in one format: it knows where the records lie, and what they may hold.
class Format {
 public:
  virtual ~Format() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual const Source& source() const = 0;
  // The source's identity, narrowed by whatever else decides the records.
  [[nodiscard]] virtual Source::Identity identity() const = 0;
  // What its records may be, most specific first. The last accepts any record.
  [[nodiscard]] virtual std::vector<const Decoder*> decoders() const = 0;

  // Adds every record to `index`. Throws DataError.
  virtual ScanResult scan(IndexBuilder& index, Notes& notes) const = 0;
};

// Tells the format from the content. Throws DataError. `notes` must outlive the result.
std::unique_ptr<Format> open_format(const std::filesystem::path& path, const Options& options,
                                    const IoSetup& io, Notes& notes);

}  // namespace forebay
