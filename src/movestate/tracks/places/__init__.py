"""What lies around each fix: landmarks, rasters and directions such as the wind's."""
