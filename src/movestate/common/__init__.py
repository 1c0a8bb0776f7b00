"""What every layer needs: errors, jobs, durations, whole files and array types."""
