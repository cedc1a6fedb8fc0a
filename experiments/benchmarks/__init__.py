"""The parts of benchmark.py, and the programs that they run in other Pythons."""
