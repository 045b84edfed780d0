"""haloplot: pictures and pages from output files."""
