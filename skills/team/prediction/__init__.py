"""Models of an outcome: encoding, a leaderboard, predictions and tracking."""
