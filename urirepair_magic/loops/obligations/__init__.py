"""What a run owes, whichever loop it is in: its failing steps mended, the pending commands sent, the assertions held."""
