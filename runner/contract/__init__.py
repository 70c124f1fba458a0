"""The rules as typed values; loading and amending."""
