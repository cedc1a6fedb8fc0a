from dataclasses import dataclass


@dataclass(frozen=True)
class EpochStats:
    """What an epoch has taken so far. Print it to see where the time went."""

    records: int
    """Records delivered, not counting padding."""
    bytes: int
    """The size of the delivered records, as stored."""
    skipped: int
    """Bad records that on_error="skip" left out."""
    seconds: float
    stall_seconds: float
    """The part of `seconds` that your loop waited for a batch."""
    source_seconds: float
    """The time that the loader itself waited for the dataset's storage."""
    disk_bytes: int
    """Bytes read from the dataset's storage."""
    hit_bytes: int
    """Bytes of blocks that were cached, and so needed no read."""
    cache_read_bytes: int
    cache_written_bytes: int
    single_reads: int
    """Records read one at a time."""
    transform_seconds: float = 0.0
    """The part of `stall_seconds` that your loop waited for `transform` and `collate_fn`."""
    bottleneck: str = ""
    """What held the loop back, and what to change."""
    saved_seconds: float = 0.0
    """For a Dataset of your own: the time that it would have taken to compute what was cached."""
    growth: float = 0.0
    """Likewise: the size of its results over the bytes that it reads for them; 0 if unknown."""

    def __str__(self) -> str:
        loading = self.stall_seconds - self.transform_seconds
        storage = min(self.source_seconds, loading)
        transform = f"{self.transform_seconds:.2f} s in the transform, "
        return (
            f"{self.records:,} records in {self.seconds:.2f} s: "
            f"{self.seconds - self.stall_seconds:.2f} s in your loop, "
            + (transform if self.transform_seconds else "")
            + f"{storage:.2f} s waiting for storage and "
            f"{loading - storage:.2f} s for copying and decoding; "
            f"{self.disk_bytes / 1e6:,.0f} MB read, {self.hit_bytes / 1e6:,.0f} MB cached"
            + (
                f", which saved your Dataset {self.saved_seconds:.2f} s"
                if self.saved_seconds
                else ""
            )
            + (f"; its results are {self.growth:.1f} times what it reads" if self.growth else "")
            + (f"; {self.skipped:,} skipped" if self.skipped else "")
            + f". The bottleneck is {self.bottleneck}"
        )
