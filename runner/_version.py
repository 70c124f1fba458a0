"""The program's version, which packaging, `runner --version` and the journal all read from here."""

VERSION = "0.2.0"
