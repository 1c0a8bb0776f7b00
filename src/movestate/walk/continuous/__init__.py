"""The continuous walk: states from every fix, at its own time and with its own error."""
