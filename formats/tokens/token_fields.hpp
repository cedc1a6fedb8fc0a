#pragma once

#include "formats/scan.hpp"

// The fields of a record of tokens, whatever format holds them.
namespace forebay {

// The field "boundaries" is true at each document's first token. It is there only if `fields` has
// it.
bool wants_boundaries(const Options& options);

// "tokens", and perhaps "boundaries".
std::vector<FieldSpec> token_fields(const Options& options);

// Adds the field "tokens" as int64, which embeddings and losses take, from integers of `type`.
void add_tokens(ElementType type, Bytes stored, FieldWriter& out);

// Tells of the tokens that do not fill a record at the end of each `unit`, such as "file".
void report_unused_tokens(std::uint64_t tokens, std::string_view unit, Scan& scan);

}  // namespace forebay
