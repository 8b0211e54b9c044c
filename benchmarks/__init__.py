"""Times gpurep beside its peers. Run each module as `python -m benchmarks.NAME --help`."""
