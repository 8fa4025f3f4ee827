"""The public calls, one for each command. `spms` exports them, and the command line prints what they return."""
