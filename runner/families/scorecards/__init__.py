"""The steps by which the `scorecard` family bins its inputs, weighs them, chooses among them and gives them points."""
