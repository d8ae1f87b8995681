"""Backtests of retention methods, and the tables that are read from them."""
