"""Programs that make the C library's file calls, by all their names, and say what they saw."""

import ctypes
import fcntl
import hashlib
import os
import random
import signal
import threading
import time
import zlib
from ctypes import byref, c_long, c_size_t, c_void_p
from pathlib import Path

LIBC = ctypes.CDLL(None, use_errno=True)
UNTOUCHED = 1234  # No call sets errno to this.
AT_FDCWD = -100
READ, WRITE, SHARED, PRIVATE, FIXED, ANONYMOUS = 1, 2, 1, 2, 0x10, 0x20


def c(name, *arguments, returns=c_long):
    """The result, and errno. Numbers are passed as longs."""
    function = LIBC[name]
    function.restype = returns
    ctypes.set_errno(UNTOUCHED)
    result = function(*(c_long(word) if isinstance(word, int) else word for word in arguments))
    return result, ctypes.get_errno()


def c_int(name, *arguments):
    return c(name, *arguments, returns=ctypes.c_int)


def files_under(root):
    return sorted(filter(Path.is_file, Path(root).rglob("*")))


def bytes_read_by_this_thread():
    return int(Path("/proc/thread-self/io").read_text().split()[1])


def open_somehow(path, pick):
    name = pick(
        [
            "open",
            "open64",
            "__open_2",
            "__open64_2",
            "openat",
            "openat64",
            "__openat_2",
            "__openat64_2",
        ]
    )
    if "at" not in name:
        spelling = pick(
            [path, os.path.relpath(path), f"{path.parent}//./../{path.parent.name}/{path.name}"]
        )
        return c_int(name, os.fsencode(spelling), os.O_RDONLY)
    directory = os.open(path.parent, os.O_DIRECTORY)
    result = c_int(name, directory, os.fsencode(path.name), os.O_RDONLY)
    os.close(directory)
    return result


def read_somehow(fd, size, offset, pick):
    buffer = ctypes.create_string_buffer(size)
    start = ctypes.addressof(buffer)
    parts = (c_long * 6)(start, size // 3, 0, 0, start + size // 3, size - size // 3)
    name, *arguments = pick([
        ("read", buffer, size), ("__read_chk", buffer, size, size), ("readv", parts, 3),
        ("pread", buffer, size, offset), ("pread64", buffer, size, offset),
        ("__pread_chk", buffer, size, offset, size), ("__pread64_chk", buffer, size, offset, size),
        ("preadv", parts, 3, offset), ("preadv64", parts, 3, offset),
        ("preadv2", parts, 3, offset, 0), ("preadv64v2", parts, 3, -1, 0),
    ])  # fmt: skip
    return name, c(name, fd, *arguments), zlib.crc32(buffer.raw)


def descriptor_calls(root, seed):
    generator = random.Random(seed)
    pick = generator.choice
    seen = []
    for path in files_under(root):
        fd, error = open_somehow(path, pick)
        seen.append((fd, error))
        size = path.stat().st_size
        for _ in range(30):
            offset = pick(
                [
                    0,
                    -5,
                    size,
                    size + 9,
                    generator.randrange(size + 1),
                    generator.randrange(size + 1),
                ]
            )
            action = generator.randrange(8)
            if action == 0:
                seen.append(c(pick(["lseek", "lseek64"]), fd, offset, os.SEEK_SET))
            elif action == 1:
                name, *rest = pick(
                    [
                        ("dup",),
                        ("dup2", fd ^ 64),
                        ("dup3", fd ^ 64, 0),
                        ("fcntl64", fcntl.F_DUPFD, 0),
                    ]
                )
                copy, error = c_int(name, fd, *rest)
                seen.append((copy, error, c_int("close", fd)))
                fd = copy
            else:
                seen.append(read_somehow(fd, pick([0, 1, 100, 5000, 300_000]), offset, pick))
            seen.append(os.lseek(fd, 0, os.SEEK_CUR))
        os.close(fd)
        seen.append(read_somehow(fd, 1, 0, pick))
    return seen


def use_stream_somehow(file, file_size, generator, is_mapped):
    pick = generator.choice
    size = pick([1, 7, 100, 4096, 5000, 70_000])
    buffer = ctypes.create_string_buffer(3 * size)
    line, room = c_void_p(), c_size_t()
    whence = pick([os.SEEK_SET, os.SEEK_CUR, os.SEEK_END])
    offset = [
        generator.randrange(-9, file_size + 9),
        generator.randrange(-5000, 5000),
        -generator.randrange(file_size + 1),
    ][whence]
    name, *arguments = pick([
        ("fread", buffer, 3, size, file), ("fread_unlocked", buffer, 1, size, file),
        ("__fread_chk", buffer, 3 * size, 3, size, file),
        ("__fread_unlocked_chk", buffer, size, size, 1, file),
        ("fgets", buffer, size, file), ("fgets_unlocked", buffer, size, file),
        ("__fgets_chk", buffer, size, size, file),
        ("__fgets_unlocked_chk", buffer, size, size, file),
        ("getline", byref(line), byref(room), file),
        ("getdelim", byref(line), byref(room), ord("f"), file),
        ("fgetc", file), ("getc", file), ("getc_unlocked", file), ("__uflow", file),
        ("fseek", file, offset, whence), ("fseeko64", file, offset, whence),
        ("fseeko", file, offset, whence),
        ("ungetc", ord("!"), file), ("rewind", file), ("clearerr", file),
        ("fscanf", file, b"%2s", buffer),
    ])  # fmt: skip
    if name == "ungetc" and (is_mapped or c("ftell", file)[0] <= 0):
        return None  # glibc itself would crash, or the position be undefined.
    result, error = c_int(name, *arguments)
    if line and result > 0:
        buffer = ctypes.create_string_buffer(ctypes.string_at(line, result))
    c("free", line)
    has_result = "fgets" not in name and name not in ("rewind", "clearerr")
    return (
        name,
        result if has_result else 0,
        error,
        zlib.crc32(buffer.raw),
        c("ftell", file),
        c_int("feof", file),
    )


def stream_calls(root, seed):
    generator = random.Random(seed)
    seen = []
    for path in files_under(root):
        way = generator.choice(["fopen", "fopen64", "fdopen", "freopen"])
        mode = generator.choice([b"r", b"rbe", b"rbe", b"rm"])
        if way == "freopen":
            file, _ = c(way, os.fsencode(path), mode, c("fopen", b"/dev/null", b"r")[0])
        else:
            file, _ = c(
                way, os.open(path, os.O_RDONLY) if way == "fdopen" else os.fsencode(path), mode
            )
        own_buffer = ctypes.create_string_buffer(1000)
        if mode != b"rm" and generator.random() < 0.3:
            c("setvbuf", file, *generator.choice([(own_buffer, 0, 1000), (None, 2, 0)]))
        seen += [
            use_stream_somehow(file, path.stat().st_size, generator, mode == b"rm")
            for _ in range(60)
        ]
        seen.append((os.fstat(c_int("fileno", file)[0]).st_size, c_int("fclose", file)))
    return seen


def seek_after_ungetc(path):
    file, _ = c("fopen", os.fsencode(path), b"r")
    c("fgetc", file)
    c("ungetc", ord("!"), file)
    return c_int("fseek", file, -9, os.SEEK_CUR), c("ftell", file), c_int("fwide", file, 0)


def read_streams(root):
    """How much the kernel read for this thread meanwhile, by each way of reading a stream."""
    paths = files_under(root)
    line, room = c_void_p(), c_size_t()
    buffer = ctypes.create_string_buffer(10_000)
    ways = {
        "fread": lambda file: c("fread", buffer, 1, 10_000, file)[0],
        "fgets": lambda file: c("fgets", buffer, 10_000, file)[0],
        "getline": lambda file: c("getline", byref(line), byref(room), file)[0] > 0,
        "fseek": lambda file: (
            c_int("fseek", file, 777, os.SEEK_CUR)[0] == 0 and c_int("getc", file)[0] >= 0
        ),
    }
    amounts = {}
    for name, step in [("warming up", ways["fread"]), *ways.items()]:
        before = bytes_read_by_this_thread()
        for path in paths:
            file, _ = c("fopen", os.fsencode(path), b"r")
            while step(file):
                pass
            c("fclose", file)
        amounts[name] = bytes_read_by_this_thread() - before
    return amounts


def mapping_calls(path):
    size = os.path.getsize(path)
    fd = os.open(path, os.O_RDONLY)
    seen = []

    def mapped(flags, length=size, offset=0, name="mmap"):
        address, error = c(name, 0, length, READ, flags, fd, offset)
        seen.append(error)
        return address

    def look(address, length):
        seen.append(zlib.crc32(ctypes.string_at(address, length)))

    look(mapped(SHARED, 2 * size, name="mmap64"), size + -size % 4096)  # Zeros past the end.
    look(mapped(PRIVATE, 100_001, 8192), 100_001)
    grown, _ = c("mremap", mapped(SHARED, size // 2), size // 2, size, 1)
    look(grown, size)

    holed = mapped(SHARED)
    seen.append(c_int("munmap", holed + 409_600, 4096))
    c("mmap", holed + 819_200, 4096, READ, PRIVATE | FIXED | ANONYMOUS, -1, 0)
    look(holed + 413_696, size - 413_696)

    seen.append(c_int("mprotect", mapped(SHARED), size, READ | WRITE))
    private = mapped(PRIVATE)
    seen.append(c_int("mprotect", private, size, READ | WRITE))
    ctypes.memset(private, 0, size // 2)
    look(private, size)

    written, _ = c("mmap", 0, size // 2, READ | WRITE, PRIVATE, fd, 4096)
    ctypes.memset(written, 0, 20_000)
    c("madvise", written, 4096, 4)  # MADV_DONTNEED brings the file's bytes back.
    look(c("mremap", written, size // 2, size - 4096, 1)[0], size - 4096)

    inherited = mapped(SHARED)
    c("madvise", inherited, size, 4)  # MADV_DONTNEED
    expected = zlib.crc32(ctypes.string_at(inherited, size))
    if os.fork() == 0:
        os._exit(zlib.crc32(ctypes.string_at(inherited, size)) != expected)
    return [*seen, expected, os.wait()[1]]


def write_while_reading(path):
    reader = os.open(path, os.O_RDONLY)
    address, _ = c("mmap", 0, 8192, READ, SHARED, reader, 0)
    seen = [os.read(reader, 4)]
    with open(path, "r+b", buffering=0) as writer:
        writer.write(b"one two ")
        seen += [os.read(reader, 4), ctypes.string_at(address, 8), Path(path).read_bytes()[:8]]
    return [text.decode() for text in seen[1:]]


def map_while_writing(path):
    writer = os.open(path, os.O_WRONLY)
    address, _ = c("mmap", 0, 8192, READ, SHARED, os.open(path, os.O_RDONLY), 0)
    os.write(writer, b"new")
    return ctypes.string_at(address, 3).decode()


def digest_of(paths):
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def read_shuffled(root, seed=0):
    paths = files_under(root)
    random.Random(seed).shuffle(paths)
    return digest_of(paths)


def read_in_workers(root, workers):
    """Each ends by _exit, as those of multiprocessing do."""
    pipes = [os.pipe() for _ in range(workers)]
    for number, (_, writer) in enumerate(pipes):
        if os.fork() == 0:
            os.write(writer, read_shuffled(root, number).encode())
            os._exit(0)
    return [(os.read(reader, 100).decode(), os.wait()[1]) for reader, _ in pipes]


def fork_among_threads(root):
    """Threads share one descriptor, while children come and go."""
    path = max(files_under(root), key=os.path.getsize)
    expected = digest_of([path])
    fd = os.open(path, os.O_RDONLY)
    pieces = []

    def take():
        while piece := os.read(fd, 1000):
            pieces.append(zlib.crc32(piece))

    threads = [threading.Thread(target=take) for _ in range(3)]
    for thread in threads:
        thread.start()
    statuses = []
    for _ in range(10):
        if os.fork() == 0:
            os._exit(digest_of([path]) != expected)
        statuses.append(os.wait()[1])
    for thread in threads:
        thread.join()
    return expected, statuses, sorted(pieces), os.lseek(fd, 0, os.SEEK_CUR)


def take_over_descriptors(root, other):
    """As a shell or a daemon may, with every number."""
    paths = files_under(root)
    first = digest_of(paths[:5])
    visible = sorted(os.listdir("/proc/self/fd"))
    os.closerange(3, 1000)
    fd = os.open(other, os.O_RDWR)
    for number in range(fd + 1, 100):
        os.dup2(fd, number)
    return first, visible, digest_of(paths), Path(other).read_text()


def replace_unseen(path, other):
    """The number goes to another file by calls that no hook hears of."""
    fd = os.open(path, os.O_RDONLY)
    first = os.read(fd, 10)
    c("close_range", fd, fd, 0)
    again, _ = c_int("mkstemp", ctypes.create_string_buffer(os.fsencode(other) + b"XXXXXX"))
    os.pwrite(again, b"another file", 0)
    return first.decode(), again == fd, os.read(again, 100).decode()


def await_signal(root):
    """A signal that the program blocks must stay for it, whatever other threads there are."""
    read_shuffled(root)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    os.kill(os.getpid(), signal.SIGUSR1)
    time.sleep(0.05)
    return signal.sigwait([signal.SIGUSR1])


def libraries_after_reading(path):
    def libraries():
        return {
            Path(line).name.split(".")[0]
            for line in Path("/proc/self/maps").read_text().splitlines()
            if ".so" in line
        }

    before = libraries()
    Path(path).read_bytes()
    return sorted(name for name in before if "forebay" in name), sorted(libraries() - before)
