"""What a campaign is to compute: its settings, scans, grid and seeds."""
