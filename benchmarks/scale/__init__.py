"""What agent-ls itself costs, at the usual size of a job and at ten times that. No real model takes part."""
