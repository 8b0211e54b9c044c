"""What a classifier found."""
