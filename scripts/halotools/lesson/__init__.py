"""halolesson: judges a student's halo step without a GPU."""
