"""Pictures. All modules but `palette` and `camera` need matplotlib, so import them late."""
