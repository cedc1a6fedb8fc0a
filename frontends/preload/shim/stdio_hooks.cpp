// The calls on streams. <stdio.h> must not define any of them inline here.

#include <fcntl.h>

#include <cstring>

#include "frontends/preload/shim/stream.hpp"

using namespace forebay::preload;

namespace {

// In mode "m", the buffer is a mapping of the file, which nothing may be put into.
bool maps_file(const char* mode) {
  return std::memchr(mode, 'm', std::strcspn(mode, ",")) != nullptr;
}

FILE* note_stream(FILE* file, const char* path, const char* mode) {
  if (file == nullptr) return nullptr;
  const bool writes = *mode != 'r' || std::strchr(mode, '+') != nullptr;
  if (maps_file(mode)) {
    note_as(file->_fileno, kForeign);
  } else {
    note_open(file->_fileno, AT_FDCWD, path, writes ? O_RDWR : O_RDONLY);
  }
  return file;
}

// `read_rest` reads what could not be served. At the end of the file, it only sets the EOF flag.
template <class ReadRest>
size_t read_items(void* into, size_t size, size_t count, FILE* file, ReadRest read_rest) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(size, count, &bytes) || bytes == 0 || !Stream::is_served(file)) {
    return read_rest(into, size, count, file);
  }
  Stream stream(file);
  size_t done = stream.take(into, bytes);
  if (done < bytes) done += read_rest(static_cast<char*>(into) + done, 1, bytes - done, file);
  return done / size;
}

bool fits(size_t size, size_t count, size_t room) { return size == 0 || count <= room / size; }

FILE* with_line(FILE* file, size_t most, int delimiter = '\n') {
  if (Stream::is_served(file)) Stream(file).prepare_line(delimiter, most);
  return file;
}

FILE* with_byte(FILE* file) {
  if (file->_IO_read_ptr >= file->_IO_read_end && Stream::is_served(file))
    Stream(file).prepare_byte();
  return file;
}

}  // namespace

FOREBAY_HOOK FILE* fopen(const char* path, const char* mode) {
  return note_stream(FOREBAY_REAL(fopen)(path, mode), path, mode);
}
FOREBAY_ALIAS(fopen64, fopen);

FOREBAY_HOOK FILE* freopen(const char* path, const char* mode, FILE* file) {
  return note_stream(FOREBAY_REAL(freopen)(path, mode, file), path, mode);
}
FOREBAY_ALIAS(freopen64, freopen);

FOREBAY_HOOK FILE* fdopen(int fd, const char* mode) noexcept {
  return FOREBAY_REAL(fdopen)(maps_file(mode) ? note_as(fd, kForeign) : fd, mode);
}

FOREBAY_HOOK int fclose(FILE* file) {
  if (Stream::has_descriptor(file)) note_as(file->_fileno, kUnknown);
  return FOREBAY_REAL(fclose)(file);
}

FOREBAY_HOOK size_t fread(void* into, size_t size, size_t count, FILE* file) {
  return read_items(into, size, count, file, FOREBAY_REAL(fread));
}

FOREBAY_HOOK size_t fread_unlocked(void* into, size_t size, size_t count, FILE* file) {
  return read_items(into, size, count, file, FOREBAY_REAL(fread_unlocked));
}

FOREBAY_HOOK size_t __fread_chk(void* into, size_t room, size_t size, size_t count, FILE* file) {
  if (!fits(size, count, room)) return FOREBAY_REAL(__fread_chk)(into, room, size, count, file);
  return read_items(into, size, count, file, FOREBAY_REAL(fread));
}

FOREBAY_HOOK size_t __fread_unlocked_chk(void* into, size_t room, size_t size, size_t count,
                                         FILE* file) {
  if (!fits(size, count, room))
    return FOREBAY_REAL(__fread_unlocked_chk)(into, room, size, count, file);
  return read_items(into, size, count, file, FOREBAY_REAL(fread_unlocked));
}

FOREBAY_HOOK char* fgets(char* into, int size, FILE* file) {
  return FOREBAY_REAL(fgets)(into, size, with_line(file, size));
}

FOREBAY_HOOK char* fgets_unlocked(char* into, int size, FILE* file) {
  return FOREBAY_REAL(fgets_unlocked)(into, size, with_line(file, size));
}

FOREBAY_HOOK char* __fgets_chk(char* into, size_t room, int size, FILE* file) {
  return FOREBAY_REAL(__fgets_chk)(into, room, size, with_line(file, size));
}

FOREBAY_HOOK char* __fgets_unlocked_chk(char* into, size_t room, int size, FILE* file) {
  return FOREBAY_REAL(__fgets_unlocked_chk)(into, room, size, with_line(file, size));
}

FOREBAY_HOOK ssize_t getdelim(char** line, size_t* room, int delimiter, FILE* file) {
  return FOREBAY_REAL(getdelim)(line, room, delimiter, with_line(file, SIZE_MAX, delimiter));
}
FOREBAY_ALIAS(__getdelim, getdelim);

FOREBAY_HOOK ssize_t getline(char** line, size_t* room, FILE* file) {
  return FOREBAY_REAL(getline)(line, room, with_line(file, SIZE_MAX));
}

FOREBAY_HOOK int fgetc(FILE* file) { return FOREBAY_REAL(fgetc)(with_byte(file)); }
FOREBAY_ALIAS(getc, fgetc);
FOREBAY_ALIAS(_IO_getc, fgetc);

FOREBAY_HOOK int fgetc_unlocked(FILE* file) {
  return FOREBAY_REAL(fgetc_unlocked)(with_byte(file));
}
FOREBAY_ALIAS(getc_unlocked, fgetc_unlocked);

// What the inline getc_unlocked calls when the buffer is empty.
FOREBAY_HOOK int __uflow(FILE* file) { return FOREBAY_REAL(__uflow)(with_byte(file)); }

FOREBAY_HOOK int fseeko(FILE* file, off_t offset, int whence) {
  const auto real = FOREBAY_REAL(fseeko);
  return Stream::is_served(file) ? Stream(file).seek(offset, whence, real)
                                 : real(file, offset, whence);
}
FOREBAY_ALIAS(fseeko64, fseeko);
FOREBAY_ALIAS(fseek, fseeko);
