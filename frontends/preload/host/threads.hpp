#pragma once

namespace forebay::preload {

// The host is linked so that every thread it starts goes through threads.cpp, which keeps it out of
// the program's way. Such a thread takes no signals, calls `prepare` first, and has a table of
// descriptors apart from the program's. So the program cannot close or replace the engine's
// descriptors, its children do not inherit them, and closing one drops none of its locks.
void isolate_new_threads(void (*prepare)());

}  // namespace forebay::preload
