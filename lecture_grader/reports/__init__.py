"""The reports of `grade`: CSV tables, feedback pages, answer pages and the summary."""
