#include "formats/recordio/idx.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"
#include "formats/text_lines.hpp"

namespace forebay {

IdxCheck::IdxCheck(const FileSet& idx_files, std::size_t file, std::string rec_path, Scan& scan)
    : scan_(&scan), idx_path_(idx_files.path(file)), rec_path_(std::move(rec_path)) {
  // A key may be any bytes.
  each_line(idx_files, file, "latin1", [&](const Line& line) {
    const std::size_t blank = line.text.find_last_of(" \t");
    const auto offset = integer_in<std::uint64_t>(line.text.substr(blank + 1));
    if (blank == std::string_view::npos || !offset)
      return disagree(line.number,
                      fmt::format("{} is not a key, a tab and an offset", quote(line.text)));
    entries_.push_back({*offset, line.number});
  });
  entries_.sort_by([](const Entry& entry) { return entry.offset; });
}

void IdxCheck::add_record(std::uint64_t offset) {
  const std::size_t before = matched_;
  while (matched_ < entries_.size() && entries_.items()[matched_].offset == offset) ++matched_;
  unlisted_ += matched_ == before ? 1 : 0;
}

void IdxCheck::finish(std::uint64_t rec_bytes) {
  if (matched_ < entries_.size()) {
    const Entry& entry = entries_.items()[matched_];
    const std::string claim = fmt::format("it puts record {} at offset {} of {}", entry.line - 1,
                                          entry.offset, rec_path_);
    entry.offset < rec_bytes
        ? disagree(entry.line, claim + ", where none starts")
        : disagree(entry.line, fmt::format("{}, which has only {} bytes", claim, rec_bytes),
                   "that file is cut short, unless the .idx is another's: copy it again");
  }
  if (scan_ == nullptr || unlisted_ == 0) return;
  // MXNet reads only the listed records, and people make splits that way.
  Findings& findings = scan_->findings();
  std::vector<std::string>& told =
      scan_->options().format.empty() ? findings.doubts : findings.remarks;
  if (!told.empty()) return;
  told.push_back(
      fmt::format("{} leaves out {} of the records of {}, and Forebay reads all of a file; {}",
                  idx_path_, unlisted_, rec_path_,
                  &told == &findings.doubts ? "write the wanted records to a file of their own, or "
                                              "set `format` to recordio to read all"
                                            : "so they are read all the same"));
}

void IdxCheck::disagree(std::uint64_t line, const std::string& cause, std::string_view remedy) {
  if (scan_ == nullptr) return;
  std::exchange(scan_, nullptr)
      ->reject(fmt::format("{}: line {}: {}; {}", idx_path_, line, cause, remedy), 0);
}

std::optional<FileSet> find_idx_files(const FileSet& recs) {
  std::vector<std::string> paths;
  for (std::size_t rec = 0; rec < recs.size(); ++rec) {
    // Only a .rec has an .idx: beside any other name, the .idx may be another format's.
    const std::string path = recs.path(rec);
    if (path.ends_with(".rec")) paths.push_back(path.substr(0, path.size() - 3) + "idx");
  }
  if (paths.size() < recs.size()) return std::nullopt;
  std::vector<std::optional<Store::Entry>> entries;
  try {
    entries = recs.store()->find(paths);
  } catch (const DataError&) {
    return std::nullopt;  // Some servers deny access to a missing file.
  }
  Listing::Builder builder(recs.name());
  for (std::size_t rec = 0; rec < recs.size(); ++rec) {
    const bool is_there = entries[rec] && !entries[rec]->is_folder;
    builder.add(paths[rec], is_there ? entries[rec]->stamp : FileStamp{});
  }
  Listing listing = builder.finish();
  if (listing.size_bytes() == 0) return std::nullopt;
  return FileSet(recs.name(), recs.store(), "", std::move(listing));
}

}  // namespace forebay
