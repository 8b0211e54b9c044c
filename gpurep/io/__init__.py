"""Files in and out: tables that users give, and results that are written safely."""
