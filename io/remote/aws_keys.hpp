#pragma once

#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/remote/command.hpp"

namespace forebay::remote {

// Empty for anonymous access. The texts are secret.
struct AwsKeys {
  // From the JSON that a `credential_process` prints; nullopt if it is anything else.
  static std::optional<AwsKeys> parse(std::string_view json);

  // Whether they are safe in a header.
  [[nodiscard]] bool are_printable() const;

  std::string id;
  std::string secret;
  std::string token;
  std::optional<std::time_t> expiry{};
};

// Gets keys anew, and may block for a minute. Throws Error, which holds no secret.
using KeyFetcher = std::function<AwsKeys()>;

// By AWS's own command, which knows every source of keys.
KeyFetcher keys_by_aws_cli(Command::Errors errors = Command::Errors::shown);
// By the value of a profile's `credential_process`.
KeyFetcher keys_by_process(std::string_view line);

}  // namespace forebay::remote
