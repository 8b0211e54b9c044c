"""From sample sheets and vendors' repertoire tables to one Arrow schema. Start at `sources`."""
