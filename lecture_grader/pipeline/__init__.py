"""Run the stages in order, from a download to the reports."""
