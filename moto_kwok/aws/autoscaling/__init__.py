"""Auto Scaling groups that converge on their desired capacity through the shared launch path."""
