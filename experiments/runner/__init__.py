"""What experiment.py needs for a run file: its parser, the measures, the tables and the plots."""
