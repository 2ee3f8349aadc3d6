"""Read the source notebooks, and write the directory that students get."""
