"""What every part of a suite is read with: its keys, the files that it names, and what has been found so far."""
