#include "forebay/error.hpp"

#include "base/url.hpp"

namespace forebay {

Error::Error(const std::string& message) : runtime_error(redacted(message)) {}

}  // namespace forebay
