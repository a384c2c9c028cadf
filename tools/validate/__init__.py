"""Runs the suites of suites.toml and keeps a record of them. docs/validation.md describes it."""
