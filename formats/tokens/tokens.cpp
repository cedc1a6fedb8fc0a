#include <fmt/core.h>

#include "formats/fields/names.hpp"
#include "formats/format_type.hpp"
#include "formats/npy/array.hpp"
#include "formats/sidecar_indexes.hpp"
#include "formats/tokens/megatron.hpp"
#include "formats/tokens/token_fields.hpp"

namespace forebay::tokens {
namespace {

constexpr std::uint64_t kLlmcHeaderBytes = 1024;

// What the header of one of llm.c's files states: a magic number, a version and the count of
// tokens.
std::optional<ElementType> llmc_type_of(std::string_view head) {
  if (head.size() < kLlmcHeaderBytes) return std::nullopt;
  const auto words = load<std::array<std::int32_t, 2>>(head.data());
  if (words == std::array{20240520, 1}) return ElementType::uint16;
  return words == std::array{20240801, 7} ? std::optional(ElementType::uint32) : std::nullopt;
}

bool is_whole(ElementType type) {
  return traits_of(type).kind == 'i' || traits_of(type).kind == 'u';
}

std::optional<ElementType> stated_type(const Options& options) {
  if (options.token_type.empty()) return std::nullopt;
  if (const auto type = element_named(options.token_type); type && is_whole(*type)) return type;
  throw OptionError(
      fmt::format("token-type: {} is not one of uint8, uint16, uint32, int16, int32, int64",
                  quote(options.token_type)));
}

std::string index_beside(const std::string& bin) {
  const std::string_view plain = without_compression(bin);
  return extension_of(plain) == "bin" ? std::string(without_extension(plain)) + ".idx" : "";
}

class TokenDecoder final : public Decoder {
 public:
  // `starts` are the documents' offsets in the source.
  TokenDecoder(std::vector<FieldSpec> fields, ElementType type,
               std::span<const std::uint64_t> starts)
      : Decoder("tokens", std::move(fields)), type_(type), starts_(starts) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    add_tokens(type_, record.bytes, out);
    if (fields().size() == 1) return record.bytes.size();
    const std::size_t count = record.bytes.size() / size_of(type_);
    std::byte* const marks =
        out.add(1, ElementType::boolean, std::array{static_cast<std::int64_t>(count)}, count);
    std::fill_n(marks, count, std::byte{0});
    for (auto start = std::ranges::lower_bound(starts_, record.offset);
         start != starts_.end() && *start < record.offset + record.bytes.size(); ++start)
      marks[(*start - record.offset) / size_of(type_)] = std::byte{1};
    return record.bytes.size();
  }

 private:
  ElementType type_;
  std::span<const std::uint64_t> starts_;
};

// Files of tokens: Megatron's, llm.c's, NumPy's with one axis, or bare ones.
class Tokens final : public Format {
 public:
  Tokens(const DataFiles& data, const Options& options)
      : Format(data.files),
        indexes_(data.originals, {index_beside}),
        fields_(token_fields(options)),
        bare_type_(stated_type(options)) {
    files().read_heads([&](std::size_t file, std::string_view head) { add_file(file, head); });
    const bool has_documents = std::ranges::all_of(
        shards_, [](const Shard& shard) { return shard.index || shard.tokens.size == 0; });
    if (!has_documents && !options.sequence_length) {
      throw OptionError(
          fmt::format("sequence-length: {} has tokens with no marks between documents; set it to "
                      "the tokens in a record",
                      files().name()));
    }
    if (!wants_boundaries(options)) return;
    if (!has_documents) {
      throw OptionError(
          fmt::format("fields: {} does not say where its documents start; compare its tokens with "
                      "your end-of-text token",
                      files().name()));
    }
    each_document([&](Extent document) {
      if (document.size > 0) starts_.push_back(document.offset);
    });
  }

  [[nodiscard]] std::string_view name() const override { return "tokens"; }
  [[nodiscard]] Source::Identity identity() const override {
    Source::Identity identity = indexes_.added_to(source().identity());
    identity.location += std::string(fields_.size(), '\0');
    return identity;
  }

  [[nodiscard]] std::uint64_t tokens() const override {
    return shards_.back().tokens.end() / size_of(type_.value());
  }
  [[nodiscard]] Extent tokens_of(Extent record) const override {
    return {record.offset / size_of(type_.value()), record.size / size_of(type_.value())};
  }

  void scan(Scan& scan) const override {
    const ElementType type = type_.value();
    scan.findings().details.push_back({"token-type", std::string(forebay::name_of(type))});
    const std::uint64_t row_bytes = scan.options().sequence_length.value_or(0) * size_of(type);
    if (row_bytes == 0) return each_document([&](Extent document) { scan.append(document); });
    std::uint64_t unused_bytes = 0;
    for (const Shard& shard : shards_) {
      scan.append_rows({shard.tokens.offset, row_bytes}, shard.tokens.size / row_bytes);
      unused_bytes += shard.tokens.size % row_bytes;
    }
    report_unused_tokens(unused_bytes / size_of(type), "file", scan);
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    return std::make_unique<TokenDecoder>(fields_, type_.value(), starts_.items());
  }

 private:
  struct Shard {
    Extent tokens;  // In the source.
    std::optional<MegatronIndex> index{};
  };

  void add_file(std::size_t file, std::string_view head) {
    const Extent whole = files().extent(file);
    Shard& shard = shards_.emplace_back(Shard{whole});
    if (whole.size == 0) return;
    std::optional<ElementType> type = bare_type_;
    std::optional<std::uint64_t> count;
    std::uint64_t header_bytes = 0;
    if (indexes_.has(file)) {
      type = shard.index.emplace(indexes_.files(), file, whole.size).type();
    } else if (const auto stated = llmc_type_of(head)) {
      std::tie(type, count, header_bytes) =
          std::tuple(stated, load<std::uint32_t>(&head[8]), kLlmcHeaderBytes);
    } else if (npy::looks_like_npy(head)) {
      const npy::Array array = npy::Array::read(files(), file, head);
      const npy::Leaf& leaf = array.leaves.at(0);
      if (array.shape.size() != 1 || array.leaves.size() != 1 || !is_whole(leaf.type) ||
          !leaf.is_as_stored() || !leaf.shape.empty())
        fail(file,
             "it is no array of whole numbers with one axis; leave `sequence-length` unset to get "
             "its rows");
      std::tie(type, count, header_bytes) =
          std::tuple(leaf.type, array.rows(), array.header.size());
    } else if (!type) {
      fail(file, "it has no header, and no .idx beside it; set `token-type`, as to uint16");
    }
    if (type_.value_or(type.value()) != type) {
      fail(file, fmt::format("its tokens are {}, where the files before it have "
                             "{}; read it as a dataset of its own",
                             forebay::name_of(type.value()), forebay::name_of(type_.value())));
    }
    type_ = type;
    shard.tokens = {whole.offset + header_bytes, whole.size - header_bytes};
    const std::uint64_t width = size_of(type.value());
    if (count ? *count * width != shard.tokens.size : shard.tokens.size % width != 0) {
      fail(file, fmt::format("it has {} bytes of tokens, which are not {} of {}; copy the file "
                             "again, and check `token-type`",
                             shard.tokens.size,
                             count ? fmt::format("the stated {}", *count) : "a whole number",
                             forebay::name_of(type.value())));
    }
  }

  [[noreturn]] void fail(std::size_t file, std::string_view trouble) const {
    throw DataError(fmt::format("{}: {}", files().path(file), trouble));
  }

  void each_document(const std::function<void(Extent)>& visit) const {
    for (const Shard& shard : shards_) {
      if (!shard.index) continue;
      shard.index->each_document([&](Extent document) {
        document.offset += shard.tokens.offset;
        // An empty one at the very end may have no page to lie in.
        if (document.offset < round_up(source().size())) visit(document);
      });
    }
  }

  SidecarIndexes indexes_;
  std::vector<FieldSpec> fields_;
  std::optional<ElementType> bare_type_;  // Of a file with no header.
  std::optional<ElementType> type_;
  std::vector<Shard> shards_;  // By file.
  ScratchArray<std::uint64_t> starts_;
};

// Bare tokens may start like anything, so they are told by the options or by their index.
bool are_tokens(const DataFiles& data, const Options& options) {
  if (options.sequence_length && npy::looks_like_npy(data.head)) return true;
  if (extension_of(without_compression(data.files.path(data.largest))) != "bin") return false;
  if (options.sequence_length) return true;
  const SidecarIndexes indexes(data.originals.select(std::array{data.largest}), {index_beside});
  return indexes.has(0) &&
         indexes.files().read(0, 0, kPageBytes).starts_with(MegatronIndex::kMagic);
}

}  // namespace
}  // namespace forebay::tokens

namespace forebay {

extern const FormatType kTokensFormat{
    .name = "tokens",
    .matches = [](std::string_view head) { return tokens::llmc_type_of(head).has_value(); },
    .open = [](const DataFiles& data, const OpenContext& context) -> std::unique_ptr<Format> {
      return std::make_unique<tokens::Tokens>(data, context.options);
    },
    .claims = tokens::are_tokens,
    .has_tokens = true,
    .first_state_version = 2};

}  // namespace forebay
