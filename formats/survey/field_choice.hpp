#pragma once

#include "formats/format.hpp"

// Decoders that deliver some of another's fields. All of these throw OptionError.
namespace forebay {

// The field that has each record's name. It is delivered only if `fields` asks for it.
inline constexpr std::string_view kNameField = "name";

// The format's decoder, without the fields that `ignore` names; null if the format has none.
// `schema` is Findings::schema.
std::unique_ptr<Decoder> make_parser(const Format& format, std::string_view schema,
                                     const Options& options);

// Gives the fields in `names`, a value of the option `fields`, in that order. `inner` and `format`
// must outlive the result.
std::unique_ptr<Decoder> select_fields(std::string_view names, const Decoder& inner,
                                       const Format& format);

// For an option that names a field which `decoder` lacks.
[[noreturn]] void fail_on_unknown_field(std::string_view option, std::string_view name,
                                        const Decoder& decoder, const Format& format);

}  // namespace forebay
