"""Sample sheets and vendors' tables, read into one Arrow schema."""
