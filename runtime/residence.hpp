#pragma once

#include "cache/ranking.hpp"
#include "runtime/arrangement.hpp"

namespace forebay {

// A resident set that a job may use: which blocks it is for, and its file. Jobs that want the same
// blocks come to the same one. Immutable.
class Residence {
 public:
  // For some of the lanes. `stem` and `suffix` are the dataset's and the medium's.
  Residence(const Arrangement& arrangement, std::uint64_t first_lane, std::uint64_t lane_count,
            const std::string& stem, std::string_view suffix);

  [[nodiscard]] const Ranking& ranking() const { return ranking_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  // What its content must have been made for.
  [[nodiscard]] std::uint64_t key() const;

  // How many blocks a file of a size has places for; and how many of those are in `wanted`.
  [[nodiscard]] std::uint32_t blocks_within(std::uint64_t file_bytes) const;
  [[nodiscard]] std::uint32_t blocks_within(std::uint64_t file_bytes, const Ranking& wanted) const;

 private:
  Ranking ranking_;
  std::string name_;
};

}  // namespace forebay
