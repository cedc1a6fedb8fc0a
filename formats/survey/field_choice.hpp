#pragma once

#include "formats/format.hpp"

// Decoders that deliver some of another's fields. Both functions throw OptionError.
namespace forebay {

// The field that has each record's name. It is delivered only if `fields` asks for it.
inline constexpr std::string_view kNameField = "name";

// What parses the format's records, without the fields that `ignore` names; null if nothing does.
// `schema` is what the scan left.
std::unique_ptr<Decoder> make_parser(const Format& format, std::string_view schema,
                                     const Options& options);

// Gives the fields in `names`, a value of the option `fields`, in that order. `inner` and `format`
// must outlive the result.
std::unique_ptr<Decoder> choosing(std::string_view names, const Decoder& inner,
                                  const Format& format);

}  // namespace forebay
