class Error(Exception):
    """The base of Forebay's exceptions. Messages name the place, the cause and the remedy."""


class OptionError(Error, ValueError):
    """An option is unknown, or its value is malformed or out of range."""


class RankError(OptionError):
    """The ranks are unclear, or do not fit the options. A process group may yet settle them."""


class DataError(Error, OSError):
    """The dataset is missing, unreadable, damaged, or changed while it was being read."""


class DamagedJpegError(DataError):
    """From a worker, which does not know the file's name. The loader raises a DataError for it."""


class DeviceError(Error, RuntimeError):
    """The GPU that was asked for is not there, or a call to it failed."""


class ForebayWarning(UserWarning):
    """Something to mend, though the run goes on, such as a file that is left out."""
