"""What belongs to one browser: who is visiting, what they have selected and uploaded, and the view that follows."""
