"""Backtests, reports and experiments: the pipeline run on files."""
