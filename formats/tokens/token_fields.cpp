#include "formats/tokens/token_fields.hpp"

#include <fmt/core.h>

#include "formats/format.hpp"

namespace forebay {
namespace {

template <class Token>
[[gnu::always_inline]] inline void widen_each(const std::byte* __restrict from, std::size_t count,
                                              std::byte* __restrict to) {
  for (std::size_t i = 0; i < count; ++i) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
    const auto wide = static_cast<std::int64_t>(load<Token>(from + i * sizeof(Token)));
    std::memcpy(to + i * sizeof wide, &wide, sizeof wide);
  }
}

#ifdef __x86_64__
template <class Token>
[[gnu::target("avx2")]] void widen_with_avx2(const std::byte* from, std::size_t count,
                                             std::byte* to) {
  widen_each<Token>(from, count, to);
}
#endif

template <class Token>
void widen_tokens(const std::byte* from, std::size_t count, std::byte* to) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return widen_with_avx2<Token>(from, count, to);
#endif
  widen_each<Token>(from, count, to);
}

}  // namespace

bool wants_boundaries(const Options& options) {
  return options.sequence_length && std::ranges::count(items_of(options.fields), "boundaries") > 0;
}

std::vector<FieldSpec> token_fields(const Options& options) {
  if (!options.sequence_length) return {{.name = "tokens", .share_of_stored = 4, .varies = true}};
  const std::int64_t length = *options.sequence_length;
  const auto field = [&](const char* name, ElementType type) {
    return FieldSpec{.name = name,
                     .bytes_per_record = length * size_of(type),
                     .stated = StatedType{type, {length}}};
  };
  std::vector<FieldSpec> fields{field("tokens", ElementType::int64)};
  if (wants_boundaries(options)) fields.push_back(field("boundaries", ElementType::boolean));
  return fields;
}

void add_tokens(ElementType type, Bytes stored, FieldWriter& out) {
  const std::size_t count = stored.size() / size_of(type);
  std::byte* const to = out.add(0, ElementType::int64, std::array{static_cast<std::int64_t>(count)},
                                count * sizeof(std::int64_t));
  switch (type) {
    case ElementType::uint8:
      return widen_tokens<std::uint8_t>(stored.data(), count, to);
    case ElementType::int8:
      return widen_tokens<std::int8_t>(stored.data(), count, to);
    case ElementType::uint16:
      return widen_tokens<std::uint16_t>(stored.data(), count, to);
    case ElementType::int16:
      return widen_tokens<std::int16_t>(stored.data(), count, to);
    case ElementType::uint32:
      return widen_tokens<std::uint32_t>(stored.data(), count, to);
    case ElementType::int32:
      return widen_tokens<std::int32_t>(stored.data(), count, to);
    default:
      copy_bytes(stored, to);
  }
}

void report_unused_tokens(std::uint64_t tokens, std::string_view unit, Scan& scan) {
  if (tokens == 0) return;
  const std::string text =
      fmt::format("{}: {} tokens are left out, as too few to fill a record at the end of a {}",
                  scan.format().files().name(), tokens, unit);
  const std::uint64_t used = scan.records() * scan.options().sequence_length.value_or(1);
  if (tokens <= used / 100) return scan.findings().remarks.push_back(text);
  scan.findings().warnings.push_back(
      fmt::format("{}; lower `sequence-length`, or write longer {}s", text, unit));
}

}  // namespace forebay
