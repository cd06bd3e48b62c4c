"""Figures from trajectories, campaigns and theory."""
