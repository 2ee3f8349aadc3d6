"""Convert a platform's download into each student's parsed notebooks and attachments."""
