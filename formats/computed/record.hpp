#pragma once

#include "formats/fields/decoder.hpp"

namespace forebay::computed {

// The start of a record that a worker has made. Its two parts follow, and only the worker's side
// knows what they mean. docs/stored-formats.md has the layout.
struct Head {
  enum class Kind : std::uint64_t {
    sample,
    labelled_sample,
    exception,  // The second part has a line on what was raised, and then a traceback.
    refusal,    // It says why the dataset cannot be cached.
  };

  // Throws BadRecord.
  static Head of(Bytes record) {
    const Head head = record.size() < sizeof(Head) ? Head{} : load<Head>(record.data());
    if (head.bulk_bytes > record.size() || head.rest_bytes > record.size() ||
        head.record_bytes() != record.size())
      throw BadRecord("its cached form is malformed", "run `forebay cache clear`");
    return head;
  }

  [[nodiscard]] std::uint64_t record_bytes() const {
    return sizeof(Head) + bulk_bytes + rest_bytes;
  }
  [[nodiscard]] bool is_sample() const { return kind <= Kind::labelled_sample; }

  Kind kind;
  std::int64_t label;
  std::uint64_t bulk_bytes;  // Its largest array, which a batch can then lend with no copy.
  std::uint64_t rest_bytes;
};
static_assert(sizeof(Head) == 32);

}  // namespace forebay::computed
