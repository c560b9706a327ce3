"""What leaves the store: kept reports, their index, and notifications."""
