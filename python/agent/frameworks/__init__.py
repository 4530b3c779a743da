"""What the agent knows of each training and serving framework."""
