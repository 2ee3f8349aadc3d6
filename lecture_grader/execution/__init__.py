"""Run the students' code in a sandbox, and test it with the source notebooks' test cells."""
