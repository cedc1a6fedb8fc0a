#pragma once

#include <array>
#include <climits>
#include <optional>
#include <span>

#include "frontends/preload/protocol.hpp"

// Whether a file lies under one of the named paths. A Name points into the Path that was passed.
namespace forebay::preload {

using Path = std::array<char, PATH_MAX>;

// Call it once, first. `list` is separated by colons; a backslash makes a colon or a backslash
// plain. Returns the canonical paths.
std::span<const char* const> set_roots(const char* list);

// By the path as the program spelt it, so that a link to a file elsewhere counts.
std::optional<Name> name_as_spelt(int directory, const char* path, Path& buffer);

// By where the open file really is, so that a link from elsewhere counts too.
std::optional<Name> name_as_opened(int fd, Path& buffer);

}  // namespace forebay::preload
