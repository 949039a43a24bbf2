"""One file or folder for each detector. `review/signals.py` finds them, and says how they are declared."""
