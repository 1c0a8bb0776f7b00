"""The mixture Kalman filter and its backward passes, which see only arrays."""
