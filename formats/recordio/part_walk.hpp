#pragma once

#include <numeric>

#include "formats/recordio/framing.hpp"
#include "formats/scan.hpp"

namespace forebay::recordio {

inline constexpr const char* kRestore = "restore the file from a copy";

// Walks the records of one file.
class PartWalk {
 public:
  PartWalk(Scan& scan, Extent file) : scan_(scan), offset_(file.offset), end_(file.end()) {}

  // Calls take(extent, framed) for each record. `framed` is valid only for a record of up to
  // `most_kept_bytes`. During the call, payload_bytes() is the record's size under dmlc's rule.
  template <class Take>
  void run(std::uint64_t most_kept_bytes, Take take) {
    most_kept_bytes_ = most_kept_bytes;
    while (offset_ < end_) {
      const std::uint64_t start = offset_;
      try {
        if (const std::optional<Extent> record = next()) take(*record, framed_);
      } catch (const BadRecord& bad) {
        scan_.reject(start, bad.what());
      }
    }
  }

  [[nodiscard]] std::uint64_t payload_bytes() const { return payload_bytes_; }

 private:
  // Always advances, even if it throws BadRecord.
  std::optional<Extent> next() {
    const std::uint64_t start = offset_;
    joined_.clear();
    payload_bytes_ = 0;
    while (true) {
      if (end_ - offset_ < kHeaderBytes) return cut_short(start, offset_ + kHeaderBytes);
      const Header header = Header::at(scan_.reader().peek(offset_, kHeaderBytes).data());
      const bool is_first = offset_ == start;
      if (header.magic != kMagic || header.kind() > Kind::last ||
          header.starts_record() != is_first) {
        find_next_start();
        throw BadRecord(is_first ? "no record starts there" : "one of its parts is missing",
                        kRestore);
      }
      const Extent part{offset_, kHeaderBytes + header.length()};
      if (part.end() > end_) return cut_short(start, part.end());
      payload_bytes_ += header.length() + (is_first ? 0 : sizeof header.magic);
      offset_ = std::min(end_, offset_ + header.part_bytes());
      if (!read_to_next(part, header, part.end() - start)) {
        find_next_start();
        throw BadRecord("no record starts where it ends, so its length or its end is damaged",
                        kRestore);
      }
      if (header.ends_record()) {
        const Extent record{start, part.end() - start};
        return scan_.is_within_limit(record) ? std::optional(record) : std::nullopt;
      }
    }
  }

  // Whether the part is followed by the end of the file, or by a magic word with at most one wrong
  // byte.
  bool read_to_next(Extent part, Header header, std::uint64_t record_bytes) {
    const std::uint64_t word_bytes = std::min<std::uint64_t>(sizeof header.magic, end_ - offset_);
    const bool keeps = record_bytes <= most_kept_bytes_;
    if (!keeps && word_bytes == 0) return true;
    const std::uint64_t from = keeps ? part.offset : offset_;
    const Bytes read = scan_.read_whole({from, offset_ + word_bytes - from});
    if (keeps) keep(read.first(part.size), header);
    const Bytes magic = std::as_bytes(std::span(&kMagic, 1));
    const Bytes word = read.last(word_bytes);
    return std::inner_product(word.begin(), word.end(), magic.begin(), 0, std::plus(),
                              std::not_equal_to()) <= 1;
  }

  void keep(Bytes part, Header header) {
    framed_ = part;
    if (header.kind() == Kind::whole) return;
    joined_.resize(round_up(joined_.size(), 4));
    joined_.insert(joined_.end(), framed_.begin(), framed_.end());
    framed_ = joined_;
  }

  // A damaged length looks the same as a cut, so what follows is searched.
  std::nullopt_t cut_short(std::uint64_t start, std::uint64_t needed_end) {
    scan_.reject_cut(start, needed_end - start, end_ - start);
    offset_ = std::min(end_, offset_ + 4);
    find_next_start();
    return std::nullopt;
  }

  void find_next_start() {
    for (; offset_ + kHeaderBytes <= end_; offset_ += 4) {
      if (Header::at(scan_.reader().peek(offset_, kHeaderBytes).data()).starts_record()) return;
    }
    offset_ = end_;
  }

  Scan& scan_;
  std::uint64_t offset_;
  std::uint64_t end_;
  std::uint64_t most_kept_bytes_ = 0;
  std::vector<std::byte> joined_;
  Bytes framed_;
  std::uint64_t payload_bytes_ = 0;
};

}  // namespace forebay::recordio
