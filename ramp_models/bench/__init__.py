"""The benchmark runner, its suites and its reports."""
