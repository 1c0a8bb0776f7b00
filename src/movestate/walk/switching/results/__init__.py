"""From the stored draws to tables."""
