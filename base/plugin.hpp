#pragma once

#include <string>

namespace forebay {

// The path of a file in the folder of Forebay's plug-ins. Empty if it is not there.
std::string find_installed(const char* file_name);

// Loads one of Forebay's own plug-ins, which are installed with it, and returns the address of
// `symbol`. Null if this build has no such plug-in. It is never unloaded. Throws Error.
void* find_in_plugin(const char* file_name, const char* symbol);

}  // namespace forebay
