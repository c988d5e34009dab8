"""What users read in an object's status."""
