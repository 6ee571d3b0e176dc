"""Working with agent programs: client set-up, the guide, the runner and the demo."""
