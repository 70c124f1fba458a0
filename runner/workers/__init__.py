"""Processes with time and memory limits."""
