"""Backtests of next-app methods, and the tables that are read from them."""
