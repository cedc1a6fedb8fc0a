#pragma once

#include <ctime>

#include "io/remote/http.hpp"

namespace forebay::remote {

// The credentials, region and endpoint for S3.
struct AwsAccount {
  // All secret. Empty for anonymous access.
  struct Keys {
    std::string id;
    std::string secret;
    std::string token;
  };

  // From the AWS_* variables and the profile files; it asks no server. Throws OptionError.
  static AwsAccount from_environment();

  // The URL of an object, or of the bucket if `key` is empty.
  [[nodiscard]] std::string url_of(std::string_view bucket, std::string_view key) const;

  // The headers that sign a GET of `url` with Signature Version 4; none without keys. The URL must
  // be escaped as percent_encoded() does it.
  [[nodiscard]] std::vector<std::string> sign(const std::string& url, std::time_t now) const;

  Keys keys{};
  std::string keys_from{};  // For messages.
  std::string region = "us-east-1";
  std::string endpoint{};  // With no final slash; empty for Amazon's.
  std::string addressing_style{};
  HttpSettings http{};
};

// Whether `text` is safe as a region in a host's name and in a header.
bool is_region_name(std::string_view text);

}  // namespace forebay::remote
