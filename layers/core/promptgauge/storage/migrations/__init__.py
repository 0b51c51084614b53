"""What each format changed, and how data from an earlier one is brought up to date."""
