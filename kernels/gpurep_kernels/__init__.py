"""Arrays in, arrays out, on a CPU or a GPU. Knows no files, genes or labels."""
