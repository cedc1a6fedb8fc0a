#include "io/remote/aws_keys.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay::remote {
namespace {

// RFC 3339, as in 2030-01-02T03:04:05.678+01:00.
std::optional<std::time_t> parse_time(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest != nullptr) rest = ::strptime(rest + std::strspn(rest, ".0123456789"), "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const long east_seconds = parts.tm_gmtoff;
  return ::timegm(&parts) - east_seconds;
}

KeyFetcher keys_by(Command command, const char* name, const char* remedy) {
  return [=, command = std::move(command)] {
    std::string trouble =
        "did not print JSON with Version 1, AccessKeyId, SecretAccessKey and, if they expire, an "
        "Expiration like 2030-01-02T03:04:05Z";
    try {
      if (std::optional<AwsKeys> keys = AwsKeys::parse(command.output())) return std::move(*keys);
    } catch (const Error& error) {
      trouble = error.what();
    }
    throw Error(fmt::format("{} {}; {}", name, trouble, remedy));
  };
}

}  // namespace

std::optional<AwsKeys> AwsKeys::parse(std::string_view json) try {
  const auto fields = nlohmann::json::parse(json);
  const auto text = [&](const char* name) {
    return fields.contains(name) && !fields[name].is_null() ? fields[name].get<std::string>() : "";
  };
  const AwsKeys keys{text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"),
                     parse_time(text("Expiration"))};
  const bool is_sound = fields.at("Version") == 1 && !keys.id.empty() && !keys.secret.empty() &&
                        keys.are_printable() && (keys.expiry || text("Expiration").empty());
  return is_sound ? std::optional(keys) : std::nullopt;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;  // Its message quotes the text.
}

bool AwsKeys::are_printable() const { return printable(id + token) == id + token; }

KeyFetcher keys_by_aws_cli(Command::Errors errors) {
  return keys_by(Command("aws configure export-credentials", errors),
                 "`aws configure export-credentials`",
                 "install the AWS CLI 2.9 or later, and check that this command works");
}

KeyFetcher keys_by_process(std::string_view line) {
  return keys_by(Command(line), "the program", "run it by hand, and mend it");
}

}  // namespace forebay::remote
