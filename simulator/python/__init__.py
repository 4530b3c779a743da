"""What the simulator changes in a Python job."""
