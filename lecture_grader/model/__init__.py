"""The values that pass between the stages: students, answers, marks and their keys."""
