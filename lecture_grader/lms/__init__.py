"""Read the gradebook of a learning management system (LMS), and write the files to upload."""
